"""A loopback HTTP server that plays scripted replies, for what a real API server cannot be made to do."""

import json
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from wireloom.kube.auth.access import Access

_DISCOVERY = {"resources": [{"name": "configmaps", "kind": "ConfigMap", "namespaced": True}]}


@dataclass
class Seen:
    method: str
    path: str
    headers: Message
    at: float


class MockServer:
    """Each request but discovery takes the next of `script`: a function of the request handler."""

    def __init__(self, *script, tls=None):
        self.script = list(script)
        self.seen = []
        self.closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.mock = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self._server.server_port}"
        self.access = Access(self.url)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def logins(self):
        return [request.headers["Authorization"] for request in self.seen]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):  # clients hang up on purpose
            super().handle()

    def play(self):
        mock = self.server.mock
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path.endswith("/api/v1"):
            reply(_DISCOVERY)(self)
            return
        mock.seen.append(Seen(self.command, self.path, self.headers, time.monotonic()))
        (mock.script.pop(0) if mock.script else status(500, "ScriptEnded"))(self)

    do_GET = do_POST = do_PATCH = do_DELETE = do_CONNECT = play

    def begin(self, code, headers):
        self.send_response(code)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


def reply(body, code=200, headers=None):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()

    def play(handler):
        handler.begin(code, {"Content-Length": len(data), **(headers or {})})
        handler.wfile.write(data)

    return play


def status(code, reason, headers=None):
    return reply({"kind": "Status", "code": code, "reason": reason}, code, headers)


def page(*names, token=""):
    items = [{"metadata": {"name": name}} for name in names]
    return reply({"metadata": {"resourceVersion": "7", "continue": token}, "items": items})


def event(change, name):
    obj = {"metadata": {"name": name}, "data": {"a": "b"}}
    return json.dumps({"type": change, "object": obj}, ensure_ascii=False).encode() + b"\n"


def chunks(parts, *, then=None):
    """A chunked 200. It ends properly, unless `then` takes over."""

    def play(handler):
        handler.begin(200, {"Transfer-Encoding": "chunked"})
        for part in parts:
            handler.wfile.write(b"%x\r\n%s\r\n" % (len(part), part))
        if then:
            then(handler)
        else:
            handler.wfile.write(b"0\r\n\r\n")

    return play


def hang_up(handler):
    handler.close_connection = True
    handler.connection.shutdown(socket.SHUT_RDWR)


def silence(handler):
    handler.server.mock.closing.wait()
    handler.close_connection = True


def trickle(handler):
    handler.begin(200, {"Content-Length": 10_000})
    while not handler.server.mock.closing.wait(0.02):
        handler.wfile.write(b" ")
    handler.close_connection = True
