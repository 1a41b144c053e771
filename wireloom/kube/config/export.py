"""Writing a kubeconfig for other programs."""

import base64
from urllib.parse import unquote

from ...model.objects import Object
from ...model.yaml_text import to_yaml
from ..auth.access import Access, Pairs
from ..auth.exec_plugins import Grant


def kubeconfig_of(access: Access, grant: Grant, namespace: str) -> str:
    """It has the credentials themselves, since not every program can run a plugin or read a token file."""
    identity = grant if grant.certificate else access
    cluster = {
        "server": access.server,
        "certificate-authority-data": not access.skip_tls_verify and _base64(access.authority),
        "insecure-skip-tls-verify": access.skip_tls_verify,
        "tls-server-name": access.tls_server_name,
        "proxy-url": access.proxy_url,
        "disable-compression": not access.compression,
    }
    user = {
        "client-certificate-data": _base64(identity.certificate),
        "client-key-data": _base64(identity.key),
        "token": grant.token,
        "username": access.username,
        "password": access.password,
        **_impersonation(access.impersonation),
    }
    return one_context(_filled(cluster), _filled(user), namespace)


def one_context(cluster: Object, user: Object, namespace: str = "") -> str:
    context = _filled({"cluster": "default", "user": "default", "namespace": namespace})
    document = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "default",
        "contexts": [{"name": "default", "context": context}],
        "clusters": [{"name": "default", "cluster": cluster}],
        "users": [{"name": "default", "user": user}],
    }
    return to_yaml(document)


def _impersonation(headers: Pairs) -> Object:
    fields: Object = {"as-groups": [], "as-user-extra": {}}
    for header, value in headers:
        match header.split("-", 2)[1:]:
            case ["User"]:
                fields["as"] = value
            case ["Uid"]:
                fields["as-uid"] = value
            case ["Group"]:
                fields["as-groups"].append(value)
            case ["Extra", name]:
                fields["as-user-extra"].setdefault(unquote(name), []).append(value)
    return fields


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _filled(fields: Object) -> Object:
    return {name: value for name, value in fields.items() if value}
