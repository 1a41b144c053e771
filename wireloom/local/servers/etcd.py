"""An etcd for local API servers."""

import contextlib
import http.client
import os
import platform
import secrets
from collections.abc import Sequence

from .. import ports
from ..ports import LOOPBACK
from .server import Server


class Etcd(Server):
    """One etcd member with throwaway data. It has no authentication: keep real secrets out of it."""

    program = "etcd"
    grace = 0.0  # A graceful exit waits for every client's watches.

    def __init__(self, extra_args: Sequence[str] = ()) -> None:
        super().__init__("etcd", extra_args)
        self._member = f"wireloom-{secrets.token_hex(8)}"

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}"

    def _choose_ports(self) -> None:
        super()._choose_ports()
        self._peer_port = ports.free_port()

    def _prepare(self) -> list[str]:
        peer_url = f"http://{LOOPBACK}:{self._peer_port}"
        return [
            f"--name={self._member}",
            f"--data-dir={self.folder / 'data'}",
            f"--listen-client-urls={self.url}",
            f"--advertise-client-urls={self.url}",
            f"--listen-peer-urls={peer_url}",
            f"--initial-advertise-peer-urls={peer_url}",
            f"--initial-cluster={self._member}={peer_url}",
            "--logger=zap",
            "--log-level=warn",
        ]

    def _environment(self) -> dict[str, str]:
        # etcd takes ETCD_* variables for flags, and refuses those that repeat one.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("ETCD_")}
        if platform.machine() in ("aarch64", "arm64"):
            environment["ETCD_UNSUPPORTED_ARCH"] = "arm64"  # Releases before 3.5 insist.
        return environment

    def _is_ready(self) -> bool:
        with contextlib.closing(http.client.HTTPConnection(LOOPBACK, self.port, timeout=2)) as connection:
            connection.request("POST", "/v3/cluster/member/list", body="{}")
            return self._member.encode() in connection.getresponse().read()
