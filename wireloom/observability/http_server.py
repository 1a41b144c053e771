"""What a role serves over HTTP, if it is asked to: /healthz, /readyz and /metrics."""

import socket
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

import structlog

from ..installation.process_health import ProcessHealth
from ..model.errors import WireloomError
from ..settings import Settings
from ..store.membership.heartbeats import AnyRole
from .metrics import Exporter

Roles = Sequence[tuple[AnyRole, ProcessHealth]]
Page = Callable[[], tuple[HTTPStatus, str]]

log = structlog.get_logger()


def wanted_servers(settings: Settings, roles: Roles) -> list["HttpServer"]:
    """The servers that the flags ask for. They bind at once, so that a port in use stops the start."""
    servers = []
    if (where := settings.health_probe_bind_address) != "0":
        checks: dict[str, Page] = {
            "/healthz": partial(_check, roles, ProcessHealth.liveness_problem),
            "/readyz": partial(_check, roles, ProcessHealth.readiness_problem),
        }
        servers.append(HttpServer("health checks", "--health-probe-bind-address", where, checks))
    if (where := settings.metrics_bind_address) != "0":
        page = partial(_scrape, Exporter(settings))
        servers.append(HttpServer("metrics", "--metrics-bind-address", where, {"/metrics": page}))
    return servers


def _check(roles: Roles, check: Callable[[ProcessHealth], str]) -> tuple[HTTPStatus, str]:
    found = [f"{name} {problem}" for name, health in roles if (problem := check(health))]
    return HTTPStatus.SERVICE_UNAVAILABLE if found else HTTPStatus.OK, "\n".join(found) or "ok"


def _scrape(metrics: Callable[[], str]) -> tuple[HTTPStatus, str]:
    try:
        return HTTPStatus.OK, metrics().rstrip("\n")
    except WireloomError as error:
        return HTTPStatus.SERVICE_UNAVAILABLE, str(error)


class HttpServer(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, name: str, flag: str, where: str, pages: Mapping[str, Page]) -> None:
        self.name = name
        self.pages = pages
        host, _, port = where.rpartition(":")
        address = host.strip("[]") or "0.0.0.0"
        self.address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
        try:
            super().__init__((address, int(port)), _Request)
        except (OSError, TypeError) as error:  # the latter for an address that IDNA cannot encode
            cause = getattr(error, "strerror", error)
            raise WireloomError(f"cannot serve {name} at {where} ({cause}): change {flag}") from None
        log.info(f"serving {name}", address=address, port=self.server_address[1])

    def start(self) -> None:
        threading.Thread(target=self.serve_forever, name=self.name, daemon=True).start()

    def handle_error(self, request: object, client_address: object) -> None:
        """Log nothing when a prober hangs up early."""


class _Request(BaseHTTPRequestHandler):
    server: HttpServer
    timeout = 5

    def do_GET(self) -> None:
        pages = self.server.pages
        page = pages.get(self.path.partition("?")[0])
        status, text = page() if page else (HTTPStatus.NOT_FOUND, f"there is only {' and '.join(pages)}")
        body = f"{text}\n".encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, format: str, *args: object) -> None:
        """Log no request, since probes come every few seconds."""
