"""Which cluster is the installation's home. All else in Redis is true only of that one and its members."""

import uuid
from typing import NamedTuple

from ..cache.cluster_locks import ClusterLock
from ..redis.connection import Repository
from .registry import Registry


class ClusterId(NamedTuple):
    identity: str  # the UID of its kube-system, or empty if that may not be read
    address: str  # its server and a hash of its CA, which count only where an identity is missing


_BETWEEN_HOMES = ClusterId("(moving)", "a move that was cut short")  # No role starts while this is the pin.


class HomePin(Repository):
    def other_home(self, home: ClusterId, *, pin: bool) -> list[str] | None:
        """The known addresses of another home cluster. With none, and with `pin`, this one is pinned."""
        addresses = self._connection.run("membership/pin_home", home._asdict() | {"only_check": not pin})
        return None if addresses is None else sorted(address.decode() for address in addresses)

    def move(self, home: ClusterId) -> None:
        """Drop every cluster's caches and keys, and then pin `home`. No watcher or worker may be running."""
        lock, registry = ClusterLock("(move)", uuid.uuid4().hex), Registry(self._connection)
        self._connection.run("membership/repin_home", _BETWEEN_HOMES._asdict() | {"lock": lock})
        for name in registry.members():
            registry.unregister(lock, name, grace=0)
        registry.finish_purges(lock)
        self._connection.run("membership/repin_home", home._asdict())
