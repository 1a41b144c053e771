"""An Argo CD cluster Secret, restated as a kubeconfig's cluster and user."""

import re

from ...model.objects import Object
from .fields import Fields

_CONFIG_FIELDS = {
    *("bearerToken", "username", "password", "tlsClientConfig", "awsAuthConfig", "execProviderConfig"),
    *("proxyUrl", "disableCompression"),
}
_TLS_FIELDS = {"caData", "certData", "keyData", "insecure", "serverName"}
_ARGO_NAMES = {
    "cluster.server": "server",
    "cluster.certificate-authority-data": "config.tlsClientConfig.caData",
    "cluster.insecure-skip-tls-verify": "config.tlsClientConfig.insecure",
    "cluster.tls-server-name": "config.tlsClientConfig.serverName",
    "cluster.proxy-url": "config.proxyUrl",
    "user.client-certificate-data": "config.tlsClientConfig.certData",
    "user.client-key-data": "config.tlsClientConfig.keyData",
    "client-key-data": "keyData",
    "user.token": "config.bearerToken",
    "user.username": "config.username",
}


def restate(server: str, config: Fields) -> tuple[Fields, Fields]:
    config.allow_only(_CONFIG_FIELDS)
    tls = config.child("tlsClientConfig")
    tls.allow_only(_TLS_FIELDS)
    cluster = {
        "server": server,
        "certificate-authority-data": tls.text("caData"),
        "insecure-skip-tls-verify": tls.flag("insecure"),
        "tls-server-name": tls.text("serverName"),
        "proxy-url": config.text("proxyUrl"),
        "disable-compression": config.flag("disableCompression"),
    }
    user = {
        "client-certificate-data": tls.text("certData"),
        "client-key-data": tls.text("keyData"),
        "token": config.text("bearerToken"),
        "username": config.text("username"),
        "password": config.text("password"),
        "exec": _exec(config),
    }
    return Fields("cluster", cluster), Fields("user", user)


def in_argo_terms(message: str, config: Fields) -> str:
    """An error about the restated fields, naming those that the Secret really has."""
    plugin = "awsAuthConfig" if "awsAuthConfig" in config else "execProviderConfig"
    names = {**_ARGO_NAMES, "user.exec": f"config.{plugin}"}
    return re.sub("|".join(map(re.escape, names)), lambda found: names[found[0]], message)


def _exec(config: Fields) -> Object | None:
    if "awsAuthConfig" in config:
        aws = config.child("awsAuthConfig")
        aws.allow_only({"clusterName", "roleARN", "profile"})
        args = ["eks", "get-token", "--cluster-name", aws.text("clusterName")]
        for flag, field in (("--role-arn", "roleARN"), ("--profile", "profile")):
            args += [flag, aws.text(field)] if field in aws else []
        return {"command": "aws", "args": args}
    if "execProviderConfig" in config:
        provider = config.child("execProviderConfig")
        env = [{"name": name, "value": value} for name, value in provider.child("env").values.items()]
        return {**provider.values, "env": env}
    return None
