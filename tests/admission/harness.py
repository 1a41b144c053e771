"""An installation that has the webhook role, and a user's writes to its clusters."""

import json
import socket
import ssl
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from http.client import HTTPSConnection
from pathlib import Path
from urllib.parse import urlsplit

from support.api import CONFIG_MAP, NAMESPACE, SECRET, WIDGET, manifest
from support.installation import Installation, eventually

from wireloom import WireloomError
from wireloom.installation.webhooks.configurations import KINDS, configuration_name
from wireloom.kube.causes import warning_text
from wireloom.kube.http.transport import Request
from wireloom.local.ports import free_port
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
