"""A TCP relay on loopback that can fall silent or drop its connections."""

import socket
import socketserver
import threading
from contextlib import suppress


class Proxy:
    """Relays to one loopback port, and nowhere else, for the length of a `with` block.

    With `tunnel` it is an HTTP proxy: each connection opens with a CONNECT, which is kept in `requests`.
    """

    def __init__(self, target_port, *, tunnel=False):
        self.requests = []
        self.accepted = 0
        self.refusing = False  # answer CONNECT with 407
        self._target = ("127.0.0.1", target_port)
        self._tunnel = tunnel
        self._clients = set()
        self._flowing = threading.Event()
        self._flowing.set()
        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), self._serve)
        self._server.daemon_threads = True
        self.port = self._server.server_address[1]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        self.drop()
        self.thaw()

    @property
    def open_connections(self):
        return len(self._clients)

    def freeze(self):
        """Keep every socket open and forward nothing."""
        self._flowing.clear()

    def thaw(self):
        self._flowing.set()

    def drop(self):
        for client in list(self._clients):
            _hang_up(client)

    def _serve(self, client, *_):
        self.accepted += 1
        self._clients.add(client)
        try:
            with suppress(OSError):
                if not self._tunnel or self._admit(client):
                    self._relay(client)
        finally:
            self._clients.discard(client)

    def _admit(self, client):
        head = b""
        while not head.endswith(b"\r\n\r\n"):
            if not (part := client.recv(4096)):
                return False
            head += part
        self.requests.append(head.decode())
        status = b"407 Who are you\r\nContent-Length: 0" if self.refusing else b"200 OK"
        client.sendall(b"HTTP/1.1 " + status + b"\r\n\r\n")
        return not self.refusing

    def _relay(self, client):
        with socket.create_connection(self._target) as upstream:
            answers = threading.Thread(target=self._pump, args=(upstream, client), daemon=True)
            answers.start()
            self._pump(client, upstream)
            answers.join()

    def _pump(self, source, sink):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                self._flowing.wait()
                sink.sendall(data)
        self._flowing.wait()
        _hang_up(sink)


def _hang_up(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
