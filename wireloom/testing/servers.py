"""The servers of a test session. Each API server is lent to one test at a time, as good as new."""

import base64
import http.client
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import cached_property
from typing import Any

import orjson

from ..kube.resources import ApiResource
from ..local import ApiServer, Etcd, RedisServer
from ..local.ports import LOOPBACK
from ..model.errors import WireloomError
from .crds import InstalledCrds
from .webhook_probe import await_configurations

# The server keeps these up by itself. CRDs are slow to install, so they are compared instead.
_LEFT_ALONE = (
    "/apiextensions.k8s.io/customresourcedefinitions/",
    "/apiregistration.k8s.io/apiservices/v",
    "/leases/kube-system/apiserver-",
)

_WEBHOOKS = ("/mutatingwebhookconfigurations/", "/validatingwebhookconfigurations/")

# Folders in etcd. A built-in kind that is missing here only costs a list where a stamp would have done.
_CRDS = "apiextensions.k8s.io/customresourcedefinitions"
_ROLE_FOLDERS = ("roles", "rolebindings", "clusterroles", "clusterrolebindings")
_BUILT_IN_FOLDERS = {
    "configmaps": "configmaps",
    "deployments.apps": "deployments",
    "endpointslices.discovery.k8s.io": "endpointslices",
    "jobs.batch": "jobs",
    "namespaces": "namespaces",
    "networkpolicies.networking.k8s.io": "networkpolicies",
    "nodes": "minions",
    "pods": "pods",
    "secrets": "secrets",
    "services": "services",
}


class Servers:
    """A pool of API servers, with one etcd and one Redis. Each starts when it is first needed."""

    def __init__(self) -> None:
        self._cleanup = ExitStack()
        self._idle: list[ReusableServer] = []

    def close(self) -> None:
        self._cleanup.close()

    @cached_property
    def redis(self) -> RedisServer:
        return self._cleanup.enter_context(RedisServer())

    @cached_property
    def _etcd(self) -> Etcd:
        return self._cleanup.enter_context(Etcd())

    def borrow(self, count: int) -> list["ReusableServer"]:
        new = [ApiServer(self._etcd, "test") for _ in range(count - len(self._idle))]
        for server in new:
            self._cleanup.callback(server.close)
            server.launch()
        self._idle += map(ReusableServer, new)
        lent, self._idle = self._idle[:count], self._idle[count:]
        for one in lent:
            one.reset()
        return lent

    def give_back(self, servers: list["ReusableServer"]) -> None:
        self._idle[:0] = servers


class ReusableServer:
    """An API server that is reset through etcd, since no controller would finish deleting a namespace."""

    def __init__(self, server: ApiServer) -> None:
        server.start()
        self.server = server
        self.crds = InstalledCrds(server)
        self._pristine = self._contents()

    def reset(self) -> None:
        self.server.start()
        contents = self._contents()
        added = contents.keys() - self._pristine.keys()
        for key in added:
            _call(self.server, "deleterange", key=key)
        for key, value in self._pristine.items():
            if contents.get(key) != value:
                _call(self.server, "put", key=key, value=value)
        if any(_path_of(self.server, key).startswith(_WEBHOOKS) for key in added):
            await_configurations(self.server)

    def _contents(self) -> dict[str, str]:
        """Keys and values stay in base64, as etcd's gateway takes them."""
        return {
            entry["key"]: entry["value"]
            for path, entry in _entries(self.server)
            if not path.startswith(_LEFT_ALONE)
        }


class Stamps:
    """For each kind, a value that changes whenever a list of it could. One request to etcd gives them all."""

    def __init__(self, server: ApiServer | None) -> None:
        self._folders: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
        self._process = server.process if server and server.process.running else None
        if server and self._process:
            for path, entry in _entries(server, keys_only=True):
                _, first, *rest = path.split("/")
                folder = f"{first}/{rest[0]}" if "." in first else first
                self._folders[folder].append((path, entry["mod_revision"]))

    def __call__(self, resource: ApiResource) -> object:
        """None for a kind whose place in etcd is unknown, such as one of an aggregated API."""
        group = resource.api_version.rpartition("/")[0]
        name = f"{resource.plural}.{group}".removesuffix(".")
        crd = [revision for path, revision in self._folders[_CRDS] if path == f"/{_CRDS}/{name}"]
        folder = f"{group}/{resource.plural}" if crd else _BUILT_IN_FOLDERS.get(name)
        if not (folder and self._process):
            return None
        return self._process, crd, [self._folders[one] for one in (folder, *_ROLE_FOLDERS)]


def _entries(server: ApiServer, *, keys_only: bool = False) -> Iterator[tuple[str, Any]]:
    """What etcd has of the server, each with its path below the server's prefix."""
    prefix = server.etcd_prefix
    span = {"key": _encoded(f"{prefix}/"), "range_end": _encoded(f"{prefix}0")}  # "0" follows "/"
    for entry in _call(server, "range", keys_only=keys_only, **span)["kvs"]:
        yield _path_of(server, entry["key"]), entry


def _path_of(server: ApiServer, key: str) -> str:
    return base64.b64decode(key).decode().removeprefix(server.etcd_prefix)


def _call(server: ApiServer, method: str, **arguments: str | bool) -> Any:
    with closing(http.client.HTTPConnection(LOOPBACK, server.etcd.port, timeout=30)) as connection:
        connection.request("POST", f"/v3/kv/{method}", body=orjson.dumps(arguments))
        response = connection.getresponse()
        if response.status != http.HTTPStatus.OK:
            raise WireloomError(f"etcd refused a {method} for a test's API server: {response.read()!r}")
        return orjson.loads(response.read())


def _encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()
