"""Running a kubeconfig's exec plugin."""

import base64
import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

import orjson

from ...model.objects import Object
from ..failures import unauthenticated
from . import plugin_process, plugin_stderr
from .access import Access, ExecPlugin


@dataclass(frozen=True, repr=False)
class Grant:
    """What a source of credentials hands out. `expires` is a Unix time."""

    token: str = ""
    certificate: bytes = b""
    key: bytes = b""
    expires: float = math.inf


def run_plugin(plugin: ExecPlugin, access: Access, timeout: float, secrets: Iterable[str]) -> Grant:
    """An error quotes the plugin's stderr, without `secrets` or any other credential."""
    who = f"the exec plugin {plugin.command!r}" if plugin.trusted else "the kubeconfig's exec plugin"
    info = orjson.dumps(_exec_info(plugin, access)).decode()
    env = {**os.environ, **dict(plugin.env), "KUBERNETES_EXEC_INFO": info}
    is_watched = plugin.trusted and os.isatty(2)  # A person may have to follow a link that it prints.
    try:
        outcome = plugin_process.run([plugin.command, *plugin.args], env, timeout, share_stderr=is_watched)
    except OSError as error:
        advice = ": install it on PATH" if isinstance(error, FileNotFoundError) else ""
        raise unauthenticated(f"{who} cannot start ({error.strerror}){advice}") from None
    if outcome.status == 0 and (grant := _grant(outcome.stdout)):
        return grant
    # Another HOME would hide the configuration that a plugin reads from this one, so the user must choose.
    home = "" if os.access(env.get("HOME", ""), os.W_OK) else " (its HOME is not writable, as many need)"
    said = plugin_stderr.excerpt(outcome, plugin, secrets)
    raise unauthenticated(f"{who} {_fault(outcome, timeout)}{home}: {said or 'run it by hand to see why'}")


def _fault(outcome: plugin_process.Outcome, timeout: float) -> str:
    if len(outcome.stdout) > plugin_process.LARGEST_OUTPUT:
        return f"printed over {plugin_process.LARGEST_OUTPUT >> 20} MiB"
    if outcome.status is None:
        return f"did not finish in {timeout:.3g} s"
    if outcome.status < 0:
        return f"was killed by signal {-outcome.status}"
    if outcome.status:
        return f"exited with status {outcome.status}"
    return "did not print an ExecCredential with a token, or a certificate and key"


def _exec_info(plugin: ExecPlugin, access: Access) -> Object:
    spec: Object = {"interactive": False}
    if plugin.wants_cluster_info:
        cluster = {
            "server": access.server,
            "tls-server-name": access.tls_server_name,
            "insecure-skip-tls-verify": access.skip_tls_verify,
            "certificate-authority-data": base64.b64encode(access.authority).decode(),
            "proxy-url": access.proxy_url,
            "disable-compression": not access.compression,
            "config": plugin.cluster_config and orjson.Fragment(plugin.cluster_config),
        }
        spec["cluster"] = {name: value for name, value in cluster.items() if value}
    return {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}


def _grant(output: bytes) -> Grant | None:
    try:
        status = orjson.loads(output)["status"]
        expiry = status.get("expirationTimestamp")
        grant = Grant(
            token=(status.get("token") or "").strip(),
            certificate=(status.get("clientCertificateData") or "").encode(),
            key=(status.get("clientKeyData") or "").encode(),
            expires=datetime.fromisoformat(expiry).timestamp() if expiry else math.inf,
        )
    except (ValueError, KeyError, TypeError, AttributeError):
        return None
    return grant if grant.token or (grant.certificate and grant.key) else None
