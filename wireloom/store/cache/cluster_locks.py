"""Which watcher has which cluster."""

import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import orjson

from ..redis.connection import Repository


@dataclass(frozen=True)
class ClusterLock:
    """A watcher's right to write a cluster's caches. Its token is unique, and so fences earlier owners."""

    cluster: str
    token: str

    @property
    def watcher(self) -> str:
        return self.token.rpartition("#")[0]


@dataclass(frozen=True)
class Roster:
    """The live watchers, and what they need to know to share out the clusters."""

    watchers: frozenset[str]
    locks: Mapping[str, ClusterLock]  # by cluster, and only those of live watchers
    tripped: frozenset[str]  # clusters that a worker could not reach
    registry: str  # changes whenever a member does, and is empty in an empty Redis
    outline: str = ""  # changes with all of the above, but of the locks only with their number


class ClusterLocks(Repository):
    _last: tuple[bytes, Roster] | None = None

    def exchange(
        self, watcher: str = "", *, take: Iterable[str] = (), give: Iterable[ClusterLock] = ()
    ) -> Roster:
        """Release locks, and take those that are free. With no arguments, only look.

        While nothing changes, the roster is the very same object.
        """
        wanted = [ClusterLock(cluster, f"{watcher}#{uuid.uuid4().hex[:12]}") for cluster in take]
        text = self._connection.run("cache/cluster_locks", {"take": wanted, "give": list(give)})
        return self._decoded(text)

    def glance(self, known: Roster) -> Roster:
        """A look whose cost does not grow with the fleet. It misses a lock that has only changed hands."""
        text = self._connection.run("cache/cluster_locks", {"take": [], "give": [], "unless": known.outline})
        return self._decoded(text) if text else known

    def _decoded(self, text: bytes) -> Roster:
        if not (last := self._last) or last[0] != text:
            last = self._last = text, _roster(text)
        return last[1]


def _roster(text: bytes) -> Roster:
    reply = orjson.loads(text)
    watchers = frozenset(reply["watchers"])
    locks = (ClusterLock(cluster, token) for cluster, token in reply["tokens"].items())
    live = {lock.cluster: lock for lock in locks if lock.watcher in watchers}
    return Roster(watchers, live, frozenset(reply["tripped"]), reply["registry"], reply["outline"])
