"""From a kubeconfig's cluster and user to an `Access`. A `trust` of None stands for the user's own file."""

import base64
import os
import re
from typing import Any
from urllib.parse import quote, urlsplit

import orjson
import webencodings

from ...model.objects import Object
from ..auth import tls
from ..auth.access import Access, ExecPlugin, Pairs, is_header_safe
from .documents import KubeconfigError
from .fields import Fields
from .trust import Route, Trust

CLUSTER_FILES = ("certificate-authority",)
USER_FILES = ("client-certificate", "client-key", "tokenFile")
_IMPERSONATION = ("as", "as-uid", "as-groups", "as-user-extra")
_CLUSTER_FIELDS = {
    *("server", "certificate-authority-data", "insecure-skip-tls-verify", "tls-server-name"),
    *("proxy-url", "disable-compression", "extensions"),
}
_USER_FIELDS = {
    *("client-certificate-data", "client-key-data", "token", "username", "password", "exec", "extensions"),
}
EXEC_FIELDS = {
    *("apiVersion", "command", "args", "env", "installHint", "interactiveMode", "provideClusterInfo"),
}
_EXEC_VERSIONS = [f"client.authentication.k8s.io/{version}" for version in ("v1beta1", "v1", "v1alpha1")]
EXEC_EXTENSION = "client.authentication.k8s.io/exec"
_URL = re.compile(r"[-A-Za-z0-9._~:/@%!$&'()*+,;=\[\]]+")
_HOST = re.compile(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?|[0-9A-Fa-f.]*:[0-9A-Fa-f:.]+", re.ASCII)
LARGEST_FILE = 4 << 20


def to_access(cluster: Fields, user: Fields, trust: Trust | None) -> Access:
    server = _url(cluster, "server")
    if "@" in urlsplit(server).netloc:
        raise cluster.error("server", "has a user name in it: put credentials in the user's fields")
    server_name = cluster.text("tls-server-name")
    if server_name and not _HOST.fullmatch(server_name):
        raise cluster.error("tls-server-name", "is not a host name: give one with no scheme or port")
    route = Route(
        server,
        proxy_url=_url(cluster, "proxy-url") if "proxy-url" in cluster else "",
        tls_server_name=server_name if server.startswith("https://") else "",
    )
    if trust:
        _enforce(trust, route, cluster, user)
    plugin = _plugin(cluster, user, trust, route) if "exec" in user else None  # refused even if unused
    certificate, key = _identity(user)
    return Access(
        server,
        authority=_authority(cluster),
        skip_tls_verify=cluster.flag("insecure-skip-tls-verify"),
        tls_server_name=route.tls_server_name,
        proxy_url=route.proxy_url,
        compression=not cluster.flag("disable-compression"),
        certificate=certificate,
        key=key,
        impersonation=_impersonation(user),
        **_authorization(user, plugin, has_certificate=bool(certificate)),
    )


def inlined(cluster: Fields, user: Fields) -> tuple[Object, Object]:
    """The cluster and user with their files inlined, and without the fields that kubectl would ignore."""
    new_cluster = cluster.only(_CLUSTER_FIELDS - {"extensions"})
    new_user = user.only({*_USER_FIELDS, *_IMPERSONATION, "auth-provider"} - {"extensions"})
    for fields, values, field in (
        (cluster, new_cluster, "certificate-authority"),
        (user, new_user, "client-certificate"),
        (user, new_user, "client-key"),
    ):
        if pem := _pem(fields, field)[1]:
            values[f"{field}-data"] = base64.b64encode(pem).decode()
    if token := _token_in_file(user):
        new_user["token"] = token
    if "exec" in user:
        new_user["exec"] = user.child("exec").only(EXEC_FIELDS)
    if config := _plugin_config(cluster, user):
        new_cluster["extensions"] = [{"name": EXEC_EXTENSION, "extension": config}]
    return new_cluster, new_user


def _read_file(fields: Fields, field: str) -> bytes:
    path = fields.text(field)
    if not (os.path.isabs(path) and os.path.isfile(path)):  # a pipe or a device might never end
        raise fields.error(field, "is not the path of an existing file: correct it, or inline the content")
    try:
        with open(path, "rb") as file:
            content = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise fields.error(field, f"cannot be read ({error.strerror}): check its permissions") from None
    if len(content) > LARGEST_FILE:
        raise fields.error(field, f"names a file larger than {LARGEST_FILE >> 20} MiB: check the path")
    return content


def _enforce(trust: Trust, route: Route, cluster: Fields, user: Fields) -> None:
    if not trust.allow_insecure:
        if route.server.startswith("http://"):
            raise cluster.error("server", "is plain HTTP: use https://, or allow insecure kubeconfigs")
        if cluster.flag("insecure-skip-tls-verify"):
            problem = "turns off TLS checks: give the cluster's CA instead, or allow insecure kubeconfigs"
            raise cluster.error("insecure-skip-tls-verify", problem)
    if "auth-provider" in user:
        raise user.error("auth-provider", "is never run from a Secret: use a token or an allowed exec plugin")
    for field in _IMPERSONATION:
        if field in user:
            raise user.error(field, "is not accepted from a Secret: give that identity's own credentials")
    for fields, inline, files in (cluster, _CLUSTER_FIELDS, CLUSTER_FILES), (user, _USER_FIELDS, USER_FILES):
        for field in files:
            if field in fields and not trust.allow_files:
                problem = "names a local file: inline its content, or allow files in kubeconfigs"
                raise fields.error(field, problem)
        fields.allow_only({*inline, *files})
    user.child("exec").allow_only(EXEC_FIELDS)
    for field in USER_FILES:  # The certificate counts too, since its file may hold the key as well.
        if field in user:
            trust.check_file(field, user.text(field), route)


def _url(fields: Fields, field: str) -> str:
    text = fields.text(field).strip()
    if not text:
        raise fields.error(field, "is missing: give the API server's address")
    try:
        url = urlsplit(text if "://" in text else f"https://{text}")
        valid = bool(_URL.fullmatch(text) and _HOST.fullmatch(url.hostname or "") and url.port != 0)
    except ValueError:
        valid = False
    if field == "proxy-url" and text.startswith("socks"):
        raise fields.error(field, "is a SOCKS proxy, which is not supported: use an HTTP proxy, or a tunnel")
    if not valid or url.scheme not in ("http", "https"):
        raise fields.error(field, "is not an HTTP or HTTPS address: write it like https://host:6443")
    return f"{url.scheme}://{url.netloc}{url.path.rstrip('/')}"


def _pem(fields: Fields, field: str) -> tuple[str, bytes]:
    """PEM from a field's inline form or else from its file, and the name of the one that was used."""
    if field in fields and f"{field}-data" not in fields:
        return field, _read_file(fields, field)
    return f"{field}-data", fields.decoded(f"{field}-data")


def _authority(cluster: Fields) -> bytes:
    field, bundle = _pem(cluster, "certificate-authority")
    if field in cluster:
        try:
            tls.load_authority(tls.empty_context(), bundle)
        except (OSError, ValueError):
            raise cluster.error(field, "holds no valid PEM certificate: export it again") from None
    return bundle


def _identity(user: Fields) -> tuple[bytes, bytes]:
    certificate_field, certificate = _pem(user, "client-certificate")
    key_field, key = _pem(user, "client-key")
    if certificate_field in user or key_field in user:
        try:
            tls.load_identity(tls.empty_context(), certificate, key)
        except (OSError, ValueError):
            problem = f"and {key_field} are not a PEM certificate and its unencrypted key: export them again"
            raise user.error(certificate_field, problem) from None
    return certificate, key


def _authorization(user: Fields, plugin: ExecPlugin | None, *, has_certificate: bool) -> dict[str, Any]:
    """The one source of an Authorization header, in kubectl's order."""
    if _token_in_file(user):
        return {"token_file": user.text("tokenFile")}
    if "token" in user:
        token = user.text("token").strip()
        if not token or not is_header_safe(token):
            raise user.error("token", "is blank or has a character that a header cannot carry: copy it again")
        return {"token": token}
    if plugin and not has_certificate and "username" not in user:
        return {"plugin": plugin}
    if "auth-provider" in user:
        provider = user.child("auth-provider")
        if provider.text("name") not in ("oidc", "gcp"):
            raise provider.error("name", "is neither oidc nor gcp: switch to the provider's exec plugin")
        settings = {"name": provider.text("name"), "config": provider.child("config").values}
        return {"auth_provider": orjson.dumps(settings, option=orjson.OPT_NON_STR_KEYS)}
    if "password" in user and "username" not in user:
        raise user.error("username", "is missing: give it with the password")
    return {"username": user.text("username"), "password": user.text("password")}


def _token_in_file(user: Fields) -> str:
    """Empty if there is no `tokenFile`, or if it is of no use and a `token` stands in for it."""
    if "tokenFile" not in user:
        return ""
    try:
        if token := webencodings.decode(_read_file(user, "tokenFile"), "utf-8")[0].strip():
            return token
        raise user.error("tokenFile", "names an empty file: put the token in it")
    except KubeconfigError:
        if "token" not in user:
            raise
    return ""


def _plugin_config(cluster: Fields, user: Fields) -> Any:
    """What the cluster's extensions tell a plugin that asks for the cluster's details."""
    extensions = cluster.children("extensions") if user.child("exec").flag("provideClusterInfo") else []
    configs = (one.values.get("extension") for one in extensions if one.text("name") == EXEC_EXTENSION)
    return next(configs, None)


def _plugin(cluster: Fields, user: Fields, trust: Trust | None, route: Route) -> ExecPlugin:
    fields, config = user.child("exec"), _plugin_config(cluster, user)
    if config and trust:
        raise cluster.error("extensions", "may not configure a plugin from a Secret: use allowed arguments")
    plugin = ExecPlugin(
        command=fields.text("command"),
        args=fields.texts("args"),
        env=tuple((entry.text("name"), entry.text("value")) for entry in fields.children("env")),
        api_version=fields.text("apiVersion") or _EXEC_VERSIONS[0],
        wants_cluster_info=fields.flag("provideClusterInfo"),
        cluster_config=orjson.dumps(config, option=orjson.OPT_NON_STR_KEYS) if config else b"",
        trusted=trust is None,
    )
    permitted = trust.permit(plugin, route) if trust else plugin
    if not plugin.command:
        raise fields.error("command", "is missing: name the plugin")
    if any(not name or "=" in name for name, _ in plugin.env):
        raise fields.error("env", "has an entry without a usable name: give each a name and a value")
    if plugin.api_version not in _EXEC_VERSIONS:
        raise fields.error("apiVersion", f"is unknown: use {_EXEC_VERSIONS[1]}")
    return permitted


def _impersonation(user: Fields) -> Pairs:
    extras = user.child("as-user-extra")
    headers = [
        ("Impersonate-User", user.text("as")),
        ("Impersonate-Uid", user.text("as-uid")),
        *(("Impersonate-Group", group) for group in user.texts("as-groups")),
        *(
            (f"Impersonate-Extra-{quote(str(name), safe='')}", value)
            for name in extras.values
            for value in extras.texts(name)
        ),
    ]
    if not all(is_header_safe(value) for _, value in headers):
        raise user.error("as", "or a related field has a character that a header cannot carry: remove it")
    return tuple(header for header in headers if header[1])
