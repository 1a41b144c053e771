"""Calling the gateway or the gauges."""

import http.client
import json
import re
import socket
from contextlib import closing

from support.installation import eventually

TOKEN = "correct-horse-battery-staple"


class Service:
    def __init__(self, process):
        def announced():
            assert process.running, process.output()
            return re.search(r'"port":(\d+)', process.output())

        self.process = process
        self.address = "127.0.0.1", int(eventually(announced)[1])

    def call(self, method, path, body=None, *, token=TOKEN):
        """The status and the body, which is decoded if it is JSON."""
        with closing(http.client.HTTPConnection(*self.address, timeout=60)) as connection:
            connection.request(method, path, body, {"Authorization": f"Bearer {token}"} if token else {})
            response = connection.getresponse()
            text = response.read().decode()
        is_json = response.getheader("Content-Type", "").startswith("application/json")
        return response.status, json.loads(text) if is_json else text

    def acquire(self, problem="ospf", **options):
        return self.call("POST", "/problem", json.dumps({"problemName": problem}), **options)

    def first_status(self, *headers, body=""):
        """Of the first answer to a POST that may be unfinished."""
        with socket.create_connection(self.address, timeout=60) as connection:
            lines = ["POST /problem HTTP/1.1", "Host: gateway", *headers, "", body]
            connection.sendall("\r\n".join(lines).encode())
            return int(connection.recv(4096).split()[1])
