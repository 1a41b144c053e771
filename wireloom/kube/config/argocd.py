"""An Argo CD cluster Secret, restated as a kubeconfig's cluster and user.

The meanings are those of Argo CD's `Cluster.RawRestConfig`, and of Go's JSON decoder before it.
"""

import re
from collections.abc import Collection

from ...model.objects import Object
from .convert import EXEC_EXTENSION
from .fields import Fields

_CONFIG_FIELDS = {
    *("bearerToken", "username", "password", "tlsClientConfig", "awsAuthConfig", "execProviderConfig"),
    *("proxyUrl", "disableCompression"),
}
_TLS_FIELDS = {"caData", "certData", "keyData", "insecure", "serverName"}
_AWS_FIELDS = {"clusterName", "roleARN", "profile"}
_EXEC_FIELDS = {"command", "args", "env", "apiVersion", "provideClusterInfo", "config"}
_ARGO_NAMES = {
    "cluster.server": "server",
    "cluster.certificate-authority-data": "config.tlsClientConfig.caData",
    "cluster.insecure-skip-tls-verify": "config.tlsClientConfig.insecure",
    "cluster.tls-server-name": "config.tlsClientConfig.serverName",
    "cluster.proxy-url": "config.proxyUrl",
    "cluster.extensions": "config.execProviderConfig.config",
    "user.client-certificate-data": "config.tlsClientConfig.certData",
    "user.client-key-data": "config.tlsClientConfig.keyData",
    "client-key-data": "keyData",
    "user.token": "config.bearerToken",
    "user.username": "config.username",
}


def restate(server: str, written: Fields) -> tuple[Fields, Fields]:
    config = _decoded(written, _CONFIG_FIELDS)
    tls = _decoded(config.child("tlsClientConfig"), _TLS_FIELDS)
    cluster: Object = {
        "server": server,
        "certificate-authority-data": tls.text("caData"),
        "insecure-skip-tls-verify": tls.flag("insecure"),
        "tls-server-name": tls.text("serverName"),
        "proxy-url": config.text("proxyUrl"),
        "disable-compression": config.flag("disableCompression"),
    }
    user: Object = {"client-certificate-data": tls.text("certData"), "client-key-data": tls.text("keyData")}
    if "awsAuthConfig" in config.values:
        user["exec"] = _aws_exec(_decoded(config.child("awsAuthConfig"), _AWS_FIELDS))
    elif "execProviderConfig" in config.values:
        provider = _decoded(config.child("execProviderConfig"), _EXEC_FIELDS)
        env = [{"name": name, "value": value} for name, value in provider.child("env").values.items()]
        user["exec"] = provider.only(_EXEC_FIELDS - {"config"}) | {"env": env}
        cluster["extensions"] = [{"name": EXEC_EXTENSION, "extension": provider.values.get("config")}]
    else:
        user["token"] = config.text("bearerToken")
        user |= {field: config.text(field) for field in ("username", "password")}
    if not any(user.values()):  # An unknown field is then likely to be a misspelled credential.
        _allow_only(written, _CONFIG_FIELDS)
        _allow_only(config.child("tlsClientConfig"), _TLS_FIELDS)
    return Fields("cluster", cluster), Fields("user", user)


def in_argo_terms(message: str, written: Fields) -> str:
    """An error about the restated fields, naming those that the Secret really has."""
    plugin = "awsAuthConfig" if _decoded(written, ["awsAuthConfig"]).values else "execProviderConfig"
    names = {**_ARGO_NAMES, "user.exec": f"config.{plugin}"}
    return re.sub("|".join(map(re.escape, names)), lambda found: names[found[0]], message)


def _decoded(fields: Fields, known: Collection[str]) -> Fields:
    """As Go fills a struct: a name may be in any case, and nulls and unknown fields are left out."""
    values = _respelled(fields, known).values.items()
    return Fields(
        fields.title, {name: value for name, value in values if name in known and value is not None}
    )


def _allow_only(fields: Fields, known: Collection[str]) -> None:
    _respelled(fields, known).allow_only(known)


def _respelled(fields: Fields, known: Collection[str]) -> Fields:
    names = {name.casefold(): name for name in known}
    values = {names.get(str(name).casefold(), name): value for name, value in fields.values.items()}
    return Fields(fields.title, values)


def _aws_exec(aws: Fields) -> Object:
    """Argo CD runs a program of its own, which makes the same token as the AWS CLI."""
    if "clusterName" not in aws:
        raise aws.error("clusterName", "is missing: give the EKS cluster's name")
    args = ["eks", "get-token", "--cluster-name", aws.text("clusterName")]
    for flag, field in (("--role-arn", "roleARN"), ("--profile", "profile")):
        args += [flag, aws.text(field)] if field in aws else []
    return {"command": "aws", "args": args}
