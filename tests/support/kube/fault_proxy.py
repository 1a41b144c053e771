"""An HTTP proxy on loopback, before one local API server, that spoils the requests that a test picks.

A fault is a function of the request handler, so the replies of `support.kube.mock` serve as faults too.
"""

import http.client
import re
import socket
import ssl
import struct
import threading
import time
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.server import ThreadingHTTPServer

from support.api import SECRET
from support.kube.mock import Handler, Seen, reply

ALWAYS = float("inf")
_PASSED_BACK = ("Content-Type", "Retry-After", "Warning")


@dataclass
class Rule:
    pattern: str
    fault: object
    times: float
    hits: int = 0

    def lift(self):
        self.times = 0


class FaultProxy:
    """It ends TLS with the server's own certificate. Patterns are searched in "METHOD /path?query"."""

    def __init__(self, server):
        self.server = server
        self.seen = []
        self.closing = threading.Event()
        self.to_server = ssl.create_default_context(cadata=server.authority.decode())
        self.to_clients = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.to_clients.load_cert_chain(server.folder / "serving.crt", server.folder / "serving.key")
        self._rules = []
        self._lock = threading.Lock()
        self._sockets = []
        self._listener = _Listener(("127.0.0.1", 0), _Relay)
        self._listener.mock = self

    def __enter__(self):
        threading.Thread(target=self._listener.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._listener.shutdown()
        self._listener.server_close()
        self.cut("")

    def kubeconfig_for(self, user):
        return self.server.kubeconfig_for(user).replace(
            f":{self.server.port}", f":{self._listener.server_port}"
        )

    def register(self, installation):
        kubeconfig = self.kubeconfig_for("admin")
        installation["mgmt"].create(
            SECRET, f"{self.server.name}-kubeconfig", stringData={"value": kubeconfig}
        )

    def spoil(self, pattern, fault, times=1):
        """Of the rules that fit a request and are not used up, the oldest applies."""
        self._rules.append(rule := Rule(pattern, fault, times))
        return rule

    def requests(self, pattern):
        return [one for one in self.seen if re.search(pattern, f"{one.method} {one.path}")]

    def cut(self, pattern):
        """End the replies that are being relayed."""
        for request, upstream in list(self._sockets):
            if re.search(pattern, request):
                with suppress(OSError):
                    socket.socket.shutdown(upstream, socket.SHUT_RDWR)

    def fault_for(self, seen):
        with self._lock:
            self.seen.append(seen)
            for rule in self._rules:
                if rule.hits < rule.times and re.search(rule.pattern, f"{seen.method} {seen.path}"):
                    rule.hits += 1
                    return rule.fault
        return relay

    def connect(self, request):
        upstream = http.client.HTTPSConnection("127.0.0.1", self.server.port, context=self.to_server)
        upstream.connect()
        self._sockets.append((request, upstream.sock))
        return upstream


class _Listener(ThreadingHTTPServer):
    request_queue_size = 128

    def finish_request(self, request, address):
        with suppress(OSError), self.mock.to_clients.wrap_socket(request, server_side=True) as secured:
            super().finish_request(secured, address)


class _Relay(Handler):
    def play(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.mock.fault_for(Seen(self.command, self.path, self.headers, time.monotonic()))(self)

    do_GET = do_POST = do_PATCH = do_DELETE = play

    def ask_server(self):
        """The server's reply, unread, and its connection."""
        upstream = self.server.mock.connect(f"{self.command} {self.path}")
        headers = {name: value for name, value in self.headers.items() if name != "Accept-Encoding"}
        upstream.request(self.command, self.path, self.body or None, headers)
        return upstream.getresponse(), upstream


@contextmanager
def answering_404(proxy, body=b"404 page not found\n"):
    """By default with the very words of a real server for an unknown group."""
    rule = proxy.spoil("", reply(body, 404), ALWAYS)
    proxy.cut("")
    try:
        yield rule
    finally:
        rule.lift()


def relay(handler, rewrite=iter):
    """`rewrite` turns the lines of the server's reply into the chunks that the client gets."""
    handler.close_connection, wanted = True, handler.close_connection
    with suppress(http.client.HTTPException):
        response, upstream = handler.ask_server()
        with closing(upstream), response:
            headers = {name: response.headers[name] for name in _PASSED_BACK if name in response.headers}
            handler.begin(response.status, headers | {"Transfer-Encoding": "chunked"})
            for part in rewrite(response):
                handler.wfile.write(b"%x\r\n%s\r\n" % (len(part), part))
        handler.wfile.write(b"0\r\n\r\n")
        handler.close_connection = wanted


def rewriting(rewrite):
    return lambda handler: relay(handler, rewrite)


@rewriting
def split_lines(lines):
    for line in lines:
        for start in range(0, len(line), 97):
            yield line[start : start + 97]
            time.sleep(0.001)  # or they would arrive as one


@rewriting
def truncate_first_change(lines):
    for line in lines:
        if not _is_bookmark(line):
            yield line[: len(line) // 2]
            return


@rewriting
def drop_bookmarks(lines):
    return (line for line in lines if not _is_bookmark(line))


@rewriting
def drop_lines(lines):
    lines.read()
    return ()


def _is_bookmark(line):
    return line.startswith(b'{"type":"BOOKMARK"')


def withhold_lines(until):
    """The reply begins, and then nothing comes until that event is set."""
    return rewriting(lambda lines: (line for line in lines if until.wait(60)))


def delay(until):
    """The server gets the request only once that event is set."""
    return lambda handler: until.wait(60) and relay(handler)


def reset(handler):
    handler.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    handler.close_connection = True


def lose_reply(handler):
    """The server acts on the request, and the client never learns."""
    response, upstream = handler.ask_server()
    with closing(upstream), response:
        response.read()
    reset(handler)
