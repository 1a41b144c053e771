"""Blocking HTTP to one API server, within a deadline."""

import os
import ssl
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from http.client import HTTPException
from typing import TypeAlias
from urllib.parse import quote, urlsplit

import urllib3

from ...model.errors import Unreachable
from ..auth.access import Access
from ..auth.credentials import Authenticator, Credentials
from ..failures import parse_object, unreachable
from ..limits import OverLimit, oversized
from .http1 import Http1Connection, Reply, Sink
from .inflater import BrokenReply
from .rate_limiter import current_limiter
from .retries import RetryPolicy

_KEPT_CONNECTIONS = 64

# Who may reuse a connection: a process, since sharing across a fork corrupts TLS, and one certificate.
_Owner: TypeAlias = tuple[int, ssl.SSLContext]


@dataclass(frozen=True, repr=False, slots=True)
class Request:
    method: str
    path: str
    body: bytes | None = None
    content_type: str = "application/json"
    accept: str = "application/json"
    sink: Sink | None = None

    def is_idempotent(self) -> bool:
        """A create with no name makes another object each time, and a JSON patch may append to a list."""
        if self.method == "POST":
            metadata = (parse_object(self.body or b"") or {}).get("metadata")
            return isinstance(metadata, dict) and bool(metadata.get("name"))
        return self.content_type != "application/json-patch+json"


class Transport:
    """Sends requests with the cluster's credentials, over a pool of kept connections. Thread-safe."""

    def __init__(self, access: Access) -> None:
        self._access = access
        self.authenticator = Authenticator(access)
        server = urlsplit(access.server)
        self._host = server.netloc.encode("idna").decode()
        self._base_path = quote(server.path, safe="/%:@!$&'()*+,;=~")
        self._idle: deque[tuple[_Owner, Http1Connection]] = deque()

    def close(self) -> None:
        self._take_idle(None)

    def send(self, request: Request, deadline: float) -> Reply:
        """The final reply, after any retries."""
        limiter, retries = current_limiter.get(), RetryPolicy(self.authenticator, request.is_idempotent)
        while True:
            credentials = self.authenticator.get(deadline - time.monotonic())
            limiter.admit(deadline)
            reply = self._deliver(request, credentials, deadline)
            retry = retries.after(reply.code, reply.retry_after, credentials)
            if not (retry and limiter.wait_to_retry(retry, deadline)):
                return reply

    def _deliver(self, request: Request, credentials: Credentials, deadline: float) -> Reply:
        # A kept connection can close just as we use it. Only a read is sent again: a write may have landed.
        may_repeat = request.method == "GET"
        while True:
            try:
                return self._exchange(request, credentials, deadline)
            except OverLimit as excess:
                failure: Unreachable = oversized(self._access.server, excess)
                closed = False
            except (urllib3.exceptions.HTTPError, HTTPException, OSError) as error:
                failure = unreachable(self._access.server, error, proxied=bool(self._access.proxy_url))
                closed = isinstance(error, BrokenReply | ConnectionError | ssl.SSLEOFError)
            if not (closed and may_repeat) or (request.sink and not request.sink.start_over()):
                raise failure  # outside the handler, so that nothing is chained
            may_repeat = False
            self.close()  # whatever closed one idle connection has probably closed the others

    def _exchange(self, request: Request, credentials: Credentials, deadline: float) -> Reply:
        owner = (os.getpid(), credentials.context)
        connection = self._take_idle(owner) or Http1Connection(self._access, credentials.context, deadline)
        try:
            return connection.exchange(self._encode(request, credentials), deadline, request.sink)
        finally:
            if connection.reusable and len(self._idle) < _KEPT_CONNECTIONS:
                self._idle.append((owner, connection))
            else:
                connection.close()

    def _take_idle(self, wanted: _Owner | None) -> Http1Connection | None:
        """The most recently used connection of that owner. Any other that turns up first is closed."""
        with suppress(IndexError):
            while True:
                owner, connection = self._idle.pop()
                if owner == wanted and not connection.has_dropped():
                    return connection
                connection.close()
        return None

    def _encode(self, request: Request, credentials: Credentials) -> bytes:
        lines = [
            f"{request.method} {self._base_path}{request.path} HTTP/1.1",
            f"Host: {self._host}",
            f"Accept: {request.accept}",
            *(f"{name}: {value}" for name, value in credentials.headers),
        ]
        if request.body is not None:
            lines += (f"Content-Type: {request.content_type}", f"Content-Length: {len(request.body)}")
        return "\r\n".join([*lines, "", ""]).encode() + (request.body or b"")
