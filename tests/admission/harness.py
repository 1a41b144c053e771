"""An installation that has the webhook role, and a user's writes to its clusters."""

import itertools
import json
import socket
import ssl
import threading
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from http.client import HTTPSConnection
from pathlib import Path
from urllib.parse import urlsplit

from support.api import CONFIG_MAP, NAMESPACE, SECRET, WIDGET, manifest
from support.installation import Installation, eventually
from support.proxy import Proxy

from wireloom import WireloomError
from wireloom.installation.webhooks.configurations import KINDS, configuration_name
from wireloom.kube.causes import warning_text
from wireloom.kube.http.transport import Request
from wireloom.local.ports import free_port
from wireloom.local.servers import certificates
from wireloom.model.kinds import kind_of

APP = str(Path(__file__).with_name("gatekeeping.py"))


@dataclass
class Answer:
    code: int
    body: dict
    warnings: list

    @property
    def ok(self):
        return self.code < 300

    @property
    def message(self):
        return (
            ""
            if self.ok
            else self.body["message"].partition("denied the request: ")[2] or self.body["message"]
        )


class Guarded(Installation):
    """Its own namespace is spared, so objects go into `work`."""

    def __enter__(self):
        super().__enter__()
        self.work, self.port = f"{self.namespace}-work", free_port()
        self.options |= {"webhook_url": f"https://127.0.0.1:{self.port}", "removal_grace": 0}
        for cluster in self.servers:
            self[cluster].create(NAMESPACE, self.work)
        self._written = []
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
        for cluster in self.servers:
            for kind in KINDS.values():
                with suppress(WireloomError):
                    self[cluster].delete(kind, configuration_name(self.name))
        for cluster, obj in self._written:
            eventually(lambda: self._is_removed(cluster, obj))  # noqa: B023
        with suppress(WireloomError):
            self["mgmt"].delete(SECRET, f"{self.name}-webhook")
        super().__exit__()

    def _is_removed(self, cluster, obj):
        with suppress(WireloomError):  # The server may go by a deleted configuration for a moment.
            self[cluster]._remove(obj)
            return True

    def send(self, cluster, method, obj, body=None, *, subresource="", dry_run=False):
        client, metadata = self[cluster].client, obj["metadata"]
        resource, namespace = client.resource(kind_of(obj)), metadata.get("namespace", "")
        path = resource.collection_path(namespace)
        if method != "POST":
            path = resource.object_path(namespace, metadata["name"], subresource)
        content = "application/merge-patch+json" if method == "PATCH" else "application/json"
        data = None if method == "DELETE" else json.dumps(body or obj).encode()
        request = Request(method, path + "?dryRun=All" * dry_run, data, content_type=content)
        reply = client._transport.send(request, time.monotonic() + 60)
        answer = Answer(reply.code, json.loads(reply.body), list(map(warning_text, reply.warnings)))
        if method == "POST" and answer.ok and not dry_run:
            self._written.append((cluster, answer.body))
        return answer

    def create(self, cluster, kind, name, *, namespace=None, dry_run=False, metadata=None, **parts):
        obj = manifest(kind, name, namespace or self.work, metadata=metadata, **parts)
        return self.send(cluster, "POST", obj, dry_run=dry_run)

    def widget(self, cluster, name, size=1, *, dry_run=False, namespace=None, **metadata):
        options = {"dry_run": dry_run, "namespace": namespace, "metadata": metadata}
        return self.create(cluster, WIDGET, name, **options, spec={"size": size})

    def unique(self, cluster, name):
        return self.widget(cluster, name, dry_run=True, labels={"unique": "yes"})

    def run_code(self, code, *, label="act", cluster="edge1"):
        metadata = {"labels": {label: "yes"}}
        return self.create(cluster, CONFIG_MAP, "code", dry_run=True, metadata=metadata, data={"code": code})

    def wait_guarded(self, *clusters):
        """Until the handlers of both phases answer there."""
        for cluster in clusters:
            eventually(lambda: "48 at most" in self.widget(cluster, "probe", 49, dry_run=True).message)  # noqa: B023
            eventually(lambda: "made-in" in str(self.widget(cluster, "probe", dry_run=True).body))  # noqa: B023

    def configuration(self, cluster, phase="validate"):
        return self[cluster].get(KINDS[phase], configuration_name(self.name))

    def url(self, cluster, handler="check.widget"):
        [found] = (one for one in self.configuration(cluster)["webhooks"] if one["name"].startswith(handler))
        return found["clientConfig"]["url"]

    def wait_replicas(self, count):
        eventually(lambda: len(self.store.webhook_replicas.alive()) == count, f"{count} replicas")


def post(url, body, method="POST"):
    """Straight to the webhook. Gives the status and the body."""
    parts, tls = urlsplit(url), ssl.create_default_context()
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    with closing(HTTPSConnection(parts.hostname, parts.port, context=tls, timeout=60)) as connection:
        connection.request(method, parts.path, body if isinstance(body, bytes) else json.dumps(body))
        reply = connection.getresponse()
        return reply.status, reply.read()


def review_of(obj):
    request = {"uid": "1", "operation": "CREATE", "object": obj, "userInfo": {"username": "somebody"}}
    return {"request": request | {"namespace": obj["metadata"]["namespace"]}}


def presented(port):
    return ssl.get_server_certificate(("127.0.0.1", port), timeout=30)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Balancer(Proxy):
    """Gives each connection to the next port that takes it, and passes TLS through."""

    def __init__(self, ports):
        super().__init__(0)
        self.ports, self._turns = list(ports), itertools.count()

    def _relay(self, client):
        turn, ports = next(self._turns), list(self.ports)
        for port in ports[turn % len(ports) :] + ports[: turn % len(ports)]:
            with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)) as replica:
                threading.Thread(target=self._pump, args=(replica, client), daemon=True).start()
                self._pump(client, replica)
                return


class Load:
    """Writers of one valid and one invalid Widget in turn, for the length of a `with` block."""

    def __init__(self, fleet, writers=3):
        self.good, self.dropped, self.wrong = 0, [], []
        self._fleet, self._stopping = fleet, threading.Event()
        self._threads = [threading.Thread(target=self._write) for _ in range(writers)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        self.wait_for_more()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def wait_for_more(self):
        goal = self.good + 20
        eventually(lambda: self.good >= goal, "more writes to be judged")

    def _write(self):
        for size in itertools.takewhile(lambda _: not self._stopping.wait(0.02), itertools.cycle([1, 49])):
            answer = self._fleet.widget("edge1", "load", size, dry_run=True)
            if answer.code == 500:
                self.dropped.append(answer.message)
            elif answer.code == (201 if size == 1 else 403):
                self.good += 1
            else:
                self.wrong.append(answer)


def write_certificate(folder, *, key_of_another=False):
    """For 127.0.0.1, by a new authority. Gives the certificate."""
    made = certificates.generate()
    key = (certificates.generate() if key_of_another else made).serving_key
    folder.mkdir(exist_ok=True)
    for name, content in ("ca.crt", made.authority), ("tls.crt", made.serving_certificate), ("tls.key", key):
        (folder / name).write_bytes(content)
    return made.serving_certificate.decode()
