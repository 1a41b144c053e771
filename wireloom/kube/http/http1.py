"""One kept HTTP/1.1 connection. urllib3 opens it and llhttp parses its replies.

Sending through urllib3 costs much more CPU: see "What we wrote ourselves" in docs/performance.md.
"""

import select
import ssl
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from http.client import HTTPException
from typing import Any, Protocol
from urllib.parse import unquote, urlsplit

import httptools
from urllib3.connection import HTTPConnection, HTTPSConnection, ProxyConfig
from urllib3.exceptions import HTTPError
from urllib3.util import parse_url

from ..auth.access import Access
from ..auth.credentials import basic_auth
from ..failures import CONNECT_TIMEOUT
from ..limits import LARGEST_OBJECT, too_long
from .allowance import Allowance
from .inflater import BrokenReply, Inflater

_READ_SIZE = 1 << 16
_LONGEST_HEADERS = 1 << 18
_PROBE_AFTER = 2.0  # seconds without a byte, after which we check that the server is still there
_LAST_READ_TIMEOUT = 0.01
_PORTS = {"http": 80, "https": 443}


class Sink(Protocol):
    """Takes a successful reply's body as it arrives, for one that may be larger than any object."""

    def write(self, piece: bytes) -> None: ...

    def start_over(self) -> bool:
        """Forget what was written, and return whether that was possible."""


@dataclass(frozen=True, repr=False, slots=True)
class Reply:
    code: int
    body: bytes
    retry_after: str | None
    warnings: Sequence[bytes] = ()
    content_type: str = ""

    @property
    def ok(self) -> bool:
        return 200 <= self.code < 300


class Http1Connection:
    """Sends one request at a time, and reads its whole reply. Only one thread may use it at once."""

    def __init__(self, access: Access, context: ssl.SSLContext, deadline: float) -> None:
        self._connection = _connection(access, context, min(_time_left(deadline), CONNECT_TIMEOUT))
        self._access, self._context = access, context
        self.reusable = False
        try:
            self._connection.connect()
        except BaseException:
            self.close()
            raise
        self._socket: Any = self._connection.sock
        self._poller = select.poll()
        self._poller.register(self._socket, select.POLLIN)

    def close(self) -> None:
        self._connection.close()

    def has_dropped(self) -> bool:
        """Whether the server has closed it, which is the only thing that makes an idle socket readable."""
        return bool(self._poller.poll(0))

    def exchange(self, request: bytes, deadline: float, sink: Sink | None = None) -> Reply:
        self.reusable = False
        self._socket.settimeout(_time_left(deadline))
        self._socket.sendall(request)
        with Allowance() as allowance, closing(_ReplyReader(sink, allowance)) as reader:
            while not reader.complete:
                reader.feed(self._receive(deadline))
            self.reusable = reader.keep_alive
            return reader.reply()

    def _receive(self, deadline: float) -> bytes:
        """A slow server has until the deadline. One that has vanished must not keep its caller that long."""
        while True:
            with suppress(TimeoutError):
                return self._read(min(_time_left(deadline), _PROBE_AFTER))
            if self._server_has_vanished(min(_time_left(deadline), CONNECT_TIMEOUT)):
                return self._read(_LAST_READ_TIMEOUT)

    def _read(self, timeout: float) -> bytes:
        self._socket.settimeout(timeout)
        data: bytes = self._socket.recv(_READ_SIZE)
        return data

    def _server_has_vanished(self, timeout: float) -> bool:
        """Whether a new connection times out. A server that refuses one may still finish its requests."""
        given_up = time.monotonic() + timeout
        try:
            with closing(_connection(self._access, self._context, timeout)) as probe:
                probe.connect()
        except (HTTPError, HTTPException, OSError):
            return time.monotonic() >= given_up
        return False


class _ReplyReader:
    """Reads one reply from the bytes that it is fed. The parser calls the `on_` methods."""

    def __init__(self, sink: Sink | None, allowance: Allowance) -> None:
        self.complete = False
        self.keep_alive = False
        self._sink = sink
        self._allowance = allowance
        self._code = 0
        self._headers: dict[bytes, bytes] = {}
        self._warnings: list[bytes] = []
        self._inflater = Inflater("")
        self._arrived: list[bytes] = []
        self._parts: list[bytes] = []
        self._size = 0
        self._header_size = 0
        self._since_body = 0  # the bytes that have come since the body last grew
        self.on_body = self._arrived.append
        self._parser: Any = httptools.HttpResponseParser(self)

    def on_header(self, name: bytes, value: bytes) -> None:
        self._header_size += len(name) + len(value)
        self._headers[name := name.lower()] = value
        if name == b"warning":
            self._warnings.append(value)

    def on_headers_complete(self) -> None:
        self._code, self.keep_alive = self._parser.get_status_code(), self._parser.should_keep_alive()
        self._inflater = Inflater(self._headers.get(b"content-encoding", b"").decode("latin-1"))

    def on_message_complete(self) -> None:
        self.complete = self._code >= 200  # A 1xx only precedes the real reply.

    def feed(self, data: bytes) -> None:
        if data:
            self._parse(data)
        elif self._code >= 200 and not self._headers.keys() & {b"content-length", b"transfer-encoding"}:
            self.complete = True
        else:
            raise BrokenReply

    def _parse(self, data: bytes) -> None:
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            raise BrokenReply from None
        self._inflater.feed(b"".join(self._arrived))
        self._arrived.clear()
        self._since_body += len(data)
        while piece := self._inflater.take():
            self._since_body = 0
            self._keep(piece)
        if max(self._since_body, self._header_size) > _LONGEST_HEADERS:
            raise too_long("headers, trailers or padding", _LONGEST_HEADERS)

    def _keep(self, piece: bytes) -> None:
        is_ok = 200 <= self._code < 300
        if is_ok and self._sink:
            self._sink.write(piece)
            return
        self._size += len(piece)
        if self._size > LARGEST_OBJECT:
            raise too_long("a reply" if is_ok else f"an error ({self._code})", LARGEST_OBJECT)
        self._allowance.hold(self._size)
        self._parts.append(piece)

    def reply(self) -> Reply:
        if self._inflater.is_cut_short:
            raise BrokenReply
        retry_after = self._headers.get(b"retry-after", b"").decode("latin-1") or None
        content_type = self._headers.get(b"content-type", b"").decode("latin-1")
        return Reply(self._code, b"".join(self._parts), retry_after, self._warnings, content_type)

    def close(self) -> None:
        self._parser = None  # The parser refers back to this reader, and that cycle would keep the body.
        self._parts.clear()  # So would an error's traceback.


def _connection(access: Access, context: ssl.SSLContext, timeout: float) -> HTTPConnection:
    server, proxy = urlsplit(access.server), urlsplit(access.proxy_url)
    first = proxy if access.proxy_url else server
    options: dict[str, Any] = {"port": first.port or _PORTS[first.scheme], "timeout": timeout}
    if access.proxy_url:
        options["proxy"] = parse_url(f"{proxy.scheme}://{proxy.netloc.rpartition('@')[2]}")
        options["proxy_config"] = ProxyConfig(context, False, None, None)
    connection = (
        HTTPSConnection(
            first.hostname or "",
            ssl_context=context,
            cert_reqs=context.verify_mode,
            server_hostname=access.tls_server_name or None,
            **options,
        )
        if server.scheme == "https"
        else HTTPConnection(first.hostname or "", **options)
    )
    if access.proxy_url:
        login = basic_auth(unquote(proxy.username or ""), unquote(proxy.password or ""))
        headers = {"Proxy-Authorization": login} if proxy.username else {}
        connection.set_tunnel(
            server.hostname or "", server.port or _PORTS[server.scheme], headers, proxy.scheme
        )
    return connection


def _time_left(deadline: float) -> float:
    if (left := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return left
