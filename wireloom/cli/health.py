"""/healthz and /readyz."""

import socket
import threading
from collections.abc import Callable, Sequence
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

import structlog

from ..fleet.vitals import Vitals
from ..model.errors import WireloomError
from ..settings import ProcessSettings
from ..store.processes import Role

Roles = Sequence[tuple[Role, Vitals]]
_CHECKS: dict[str, Callable[[Vitals], str]] = {"/healthz": Vitals.ailment, "/readyz": Vitals.hindrance}

log = structlog.get_logger()


class HealthServer(ThreadingTCPServer):
    """Has its port at once, and answers for all of `roles` once it serves."""

    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, address: str, port: int, roles: Roles) -> None:
        self.roles = roles
        self.address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
        try:
            super().__init__((address, port), _Probe)
        except (OSError, TypeError) as error:  # the latter for an address that IDNA cannot encode
            cause = getattr(error, "strerror", error)
            raise WireloomError(
                f"cannot serve health checks on port {port} of {address} ({cause}): "
                "change --health-port or --health-address"
            ) from None
        log.info("serving health checks", address=address, port=self.server_address[1])

    @classmethod
    def if_wanted(cls, settings: ProcessSettings, roles: Roles) -> "HealthServer | None":
        port = settings.health_port
        return None if port is None else cls(settings.health_address, port, roles)

    def start(self) -> None:
        threading.Thread(target=self.serve_forever, name="health", daemon=True).start()

    def handle_error(self, request: object, client_address: object) -> None:
        """A prober that hangs up early is no news."""


class _Probe(BaseHTTPRequestHandler):
    server: HealthServer
    timeout = 5

    def do_GET(self) -> None:
        if check := _CHECKS.get(self.path.partition("?")[0]):
            found = [f"{name} {problem}" for name, one in self.server.roles if (problem := check(one))]
            self._answer(HTTPStatus.SERVICE_UNAVAILABLE if found else HTTPStatus.OK, "\n".join(found) or "ok")
        else:
            self._answer(HTTPStatus.NOT_FOUND, f"there is only {' and '.join(_CHECKS)}")

    do_HEAD = do_GET

    def _answer(self, status: HTTPStatus, text: str) -> None:
        body = f"{text}\n".encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Probes come every few seconds."""
