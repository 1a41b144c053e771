"""Running a kubeconfig's exec plugin."""

import base64
import math
import os
import selectors
import signal
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import orjson

from ...model.objects import Object
from ..failures import unauthenticated
from .access import Access, ExecPlugin


@dataclass(frozen=True, repr=False)
class Grant:
    """What a source of credentials hands out. `expires` is a Unix time."""

    token: str = ""
    certificate: bytes = b""
    key: bytes = b""
    expires: float = math.inf


def run_plugin(plugin: ExecPlugin, access: Access, timeout: float) -> Grant:
    who = f"the exec plugin {plugin.command!r}" if plugin.trusted else "the kubeconfig's exec plugin"
    info = orjson.dumps(_exec_info(plugin, access)).decode()
    try:
        process = subprocess.Popen(
            [plugin.command, *plugin.args],
            env={**os.environ, **dict(plugin.env), "KUBERNETES_EXEC_INFO": info},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=None if plugin.trusted else subprocess.DEVNULL,
            process_group=0,
        )
    except OSError as error:
        raise unauthenticated(f"{who} cannot start ({error.strerror}): install it on PATH") from None
    output = _output(process, timeout)
    if output is None:
        raise unauthenticated(f"{who} did not finish in {timeout:.3g} s: run it by hand to see why")
    if process.returncode:
        raise unauthenticated(f"{who} exited with status {process.returncode}: run it by hand to see why")
    if grant := _grant(output):
        return grant
    raise unauthenticated(f"{who} did not print an ExecCredential with a token, or a certificate and key")


def _output(process: "subprocess.Popen[bytes]", timeout: float) -> bytes | None:
    """None if the plugin has not ended in time. On Ctrl-C, `communicate` would reap it before the kill."""
    assert process.stdout is not None
    output, deadline = b"", time.monotonic() + timeout
    with process, selectors.DefaultSelector() as selector:
        try:
            selector.register(process.stdout, selectors.EVENT_READ)
            while (left := deadline - time.monotonic()) > 0 and selector.select(left):
                if not (chunk := os.read(process.stdout.fileno(), 1 << 16)):
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(deadline - time.monotonic())
                        return output
                output += chunk
        finally:
            # A plugin is often a script with children. Their group's number is ours until it is reaped.
            if process.returncode is None:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
    return None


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
