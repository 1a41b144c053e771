"""The servers of a test session. Each API server is lent to one test at a time, as good as new."""

import base64
import http.client
from contextlib import ExitStack, closing
from functools import cached_property
from typing import Any

import orjson

from ..local import ApiServer, Etcd, RedisServer
from ..local.ports import LOOPBACK
from ..model.errors import WireloomError
from .crds import InstalledCrds

# The server keeps these up by itself. CRDs are slow to install, so they are compared instead.
_LEFT_ALONE = (
    "/apiextensions.k8s.io/customresourcedefinitions/",
    "/apiregistration.k8s.io/apiservices/v",
    "/leases/kube-system/apiserver-",
)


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
        for key in contents.keys() - self._pristine.keys():
            self._call("deleterange", key=key)
        for key, value in self._pristine.items():
            if contents.get(key) != value:
                self._call("put", key=key, value=value)

    def _contents(self) -> dict[str, str]:
        """Keys and values stay in base64, as etcd's gateway takes them."""
        prefix = self.server.etcd_prefix
        span = {"key": _encoded(f"{prefix}/"), "range_end": _encoded(f"{prefix}0")}  # "0" follows "/"
        return {
            entry["key"]: entry["value"]
            for entry in self._call("range", **span)["kvs"]
            if not base64.b64decode(entry["key"]).decode().removeprefix(prefix).startswith(_LEFT_ALONE)
        }

    def _call(self, method: str, **arguments: str) -> Any:
        with closing(http.client.HTTPConnection(LOOPBACK, self.server.etcd.port, timeout=30)) as connection:
            connection.request("POST", f"/v3/kv/{method}", body=orjson.dumps(arguments))
            response = connection.getresponse()
            if response.status != http.HTTPStatus.OK:
                raise WireloomError(f"etcd refused to help empty an API server: {response.read()!r}")
            return orjson.loads(response.read())


def _encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()
