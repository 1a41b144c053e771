"""Which watcher has which cluster."""

import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import orjson

from .connection import Connection


@dataclass(frozen=True)
class Lease:
    """One tenure of one cluster. No two have the same token, so it fences the writes of earlier ones."""

    cluster: str
    token: str

    @property
    def watcher(self) -> str:
        return self.token.rpartition("#")[0]


@dataclass(frozen=True)
class Roster:
    watchers: frozenset[str]
    leases: Mapping[str, Lease]  # by cluster, and only those of live watchers
    tripped: frozenset[str]  # clusters that a worker could not reach
    registry: str  # changes whenever a member does, and is empty in an empty Redis


class Leases:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def exchange(self, watcher: str = "", *, take: Iterable[str] = (), give: Iterable[Lease] = ()) -> Roster:
        """Give up leases and take those that are free. With no arguments, only look."""
        wanted = [Lease(cluster, f"{watcher}#{uuid.uuid4().hex[:12]}") for cluster in take]
        reply = orjson.loads(self._connection.run("leases", {"take": wanted, "give": list(give)}))
        watchers = frozenset(reply["watchers"])
        leases = (Lease(cluster, token) for cluster, token in reply["tokens"].items())
        live = {lease.cluster: lease for lease in leases if lease.watcher in watchers}
        return Roster(watchers, live, frozenset(reply["tripped"]), reply["registry"])
