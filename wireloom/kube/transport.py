"""Blocking HTTP to one API server, within a deadline."""

import os
import ssl
import threading
import time
from dataclasses import dataclass
from http.client import HTTPException

import urllib3

from .access import Access
from .credentials import Authenticator, Credentials
from .failures import CONNECT_TIMEOUT, throttle_delay, unreachable

_READ_SIZE = 1 << 20


@dataclass(frozen=True, repr=False, slots=True)
class Request:
    method: str
    path: str
    body: bytes | None = None
    content_type: str = "application/json"
    accept: str = "application/json"


@dataclass(frozen=True, repr=False, slots=True)
class Reply:
    code: int
    body: bytes
    retry_after: str | None

    @property
    def ok(self) -> bool:
        return 200 <= self.code < 300


class Transport:
    """Thread-safe. Deadlines are on the monotonic clock."""

    def __init__(self, access: Access) -> None:
        self._access = access
        self._authenticator = Authenticator(access)
        self._lock = threading.Lock()
        self._pools: urllib3.PoolManager | None = None
        self._pools_owner: tuple[int, ssl.SSLContext] | None = None

    def close(self) -> None:
        with self._lock:
            if self._pools is not None:
                self._pools.clear()

    def send(self, request: Request, deadline: float) -> Reply:
        """The server's last word, after waiting out 429s and renewing refused credentials once."""
        throttled, renewed = 0, False
        while True:
            credentials = self._authenticator.get(deadline - time.monotonic())
            reply = self._deliver(request, credentials, deadline)
            if reply.code == 401 and not renewed and self._authenticator.discard(credentials):
                renewed = True
                continue
            if reply.code != 429:
                return reply
            throttled += 1
            delay = throttle_delay(reply.retry_after, throttled)
            if time.monotonic() + delay >= deadline:
                return reply
            time.sleep(delay)

    def _deliver(self, request: Request, credentials: Credentials, deadline: float) -> Reply:
        # A kept connection can close just as we use it. Only a read is sent again: a write may have landed.
        may_repeat = request.method == "GET"
        while True:
            try:
                return self._exchange(request, credentials, deadline)
            except (urllib3.exceptions.HTTPError, HTTPException, OSError) as error:
                failure = unreachable(self._access.server, error, proxied=bool(self._access.proxy_url))
                closed = isinstance(error, urllib3.exceptions.ProtocolError)
            if not (closed and may_repeat):
                raise failure  # outside the handler, so that nothing is chained
            may_repeat = False
            self.close()  # whatever closed one idle connection has probably closed the others

    def _exchange(self, request: Request, credentials: Credentials, deadline: float) -> Reply:
        headers = urllib3.HTTPHeaderDict(credentials.headers)
        headers["Accept"] = request.accept
        if request.body is not None:
            headers["Content-Type"] = request.content_type
        pools = self._pools_for(credentials.context)
        left = _time_left(deadline)
        response = pools.urlopen(
            request.method,
            self._access.server + request.path,
            body=request.body,
            headers=headers,
            redirect=False,
            retries=False,
            preload_content=False,
            timeout=urllib3.Timeout(total=left, connect=min(left, CONNECT_TIMEOUT)),
        )
        try:
            return Reply(response.status, _read(response, deadline), response.headers.get("Retry-After"))
        except BaseException:
            response.close()  # a half-read connection must not be used again
            raise
        finally:
            response.release_conn()

    def _pools_for(self, context: ssl.SSLContext) -> urllib3.PoolManager:
        owner = (os.getpid(), context)  # a connection shared across a fork corrupts its TLS records
        with self._lock:
            if self._pools is None or self._pools_owner != owner:
                from . import adapter

                self._pools, self._pools_owner = adapter.connection_pools(self._access, context), owner
            return self._pools


def _read(response: urllib3.BaseHTTPResponse, deadline: float) -> bytes:
    """The body. A socket's timeout starts afresh with each read, so a trickle would outlast it."""
    parts = []
    while not response.closed:
        if sock := getattr(response.connection, "sock", None):
            sock.settimeout(_time_left(deadline))
        _time_left(deadline)
        if not (part := response.read1(_READ_SIZE, decode_content=True)):
            break
        parts.append(part)
    parts.append(response.read(decode_content=True))  # what the decompressor still holds
    return b"".join(parts)


def _time_left(deadline: float) -> float:
    if (left := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return left
