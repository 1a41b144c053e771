"""The caches as a whole: opening them for writing, looking into them, and dropping them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import orjson

from ...model import nesting
from ...model.objects import Object
from ..redis.connection import Connection
from .cluster_locks import ClusterLock
from .compression import pack, unpack
from .writer import CacheWriter, Change, write_through

_SCAN_STEP = 1000
_STATE_FIELDS = ("kind", "status", "error", "position", "names", "shape", "contact", "restarts")


@dataclass(frozen=True)
class CacheState:
    cluster: str
    cache: str
    kind: str  # as in "apps/v1/Deployment"
    status: str  # syncing, synced, or absent if the cluster does not serve the kind
    error: str
    position: str
    objects: int
    names: tuple[str, ...] = ()  # the plural and any short names, once a list has begun
    shape: str = ""  # that its latest list was made for
    silent_for: float | None = field(default=None, compare=False)  # seconds since the server was last heard
    restarts: int = 0  # of its feed, after failures

    @property
    def is_well(self) -> bool:
        return self.status == "synced" and not self.error


class Caches:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def writer(self, lock: ClusterLock, cache: str) -> CacheWriter:
        return CacheWriter(self._connection, lock, cache)

    def write_through(self, cluster: str, changes: Sequence[Change]) -> None:
        write_through(self._connection, cluster, changes)

    def last_listed(self, cluster: str, kind: str) -> str:
        """Changes whenever a list of the kind begins, as it does when the kind's schema may have changed."""
        with self._connection.commands() as client:
            return str(client.hget(self._connection.keys.provenance(cluster), f"{kind} listed"))

    def ids(self, cluster: str) -> list[str]:
        with self._connection.commands() as client:
            return sorted(name.decode() for name in client.smembers(self._connection.keys.caches(cluster)))

    def states(self, cluster: str) -> list[CacheState]:
        return self.states_of([cluster])[cluster]

    def states_of(self, clusters: Sequence[str]) -> dict[str, list[CacheState]]:
        keys = self._connection.keys
        with self._connection.commands() as client, client.pipeline(transaction=len(clusters) == 1) as batch:
            for cluster in clusters:
                batch.smembers(keys.caches(cluster))
            ids = zip(clusters, batch.execute(), strict=True)
            places = [(cluster, cache.decode()) for cluster, caches in ids for cache in sorted(caches)]
            for cluster, cache in places:
                batch.hmget(keys.state(cache, cluster), *_STATE_FIELDS)
                batch.hlen(keys.bodies(cache, cluster))
            *replies, (seconds, microseconds) = batch.time().execute()
        now = seconds + microseconds / 1e6
        states: dict[str, list[CacheState]] = {cluster: [] for cluster in clusters}
        for (cluster, cache), fields, count in zip(places, replies[::2], replies[1::2], strict=True):
            kind, status, error, position, names, shape, contact, restarts = (
                value.decode() if value else "" for value in fields
            )
            if status:  # or it is being dropped
                states[cluster].append(
                    CacheState(
                        cluster,
                        cache,
                        kind,
                        status,
                        error,
                        position,
                        count,
                        tuple(names.split()),
                        shape,
                        silent_for=max(0, now - float(contact)) if contact else None,
                        restarts=int(restarts or 0),
                    )
                )
        return states

    def objects(self, cluster: str, cache: str) -> Iterator[Object]:
        """Each stored object once, a few at a time, so not as of one moment. Check `states` first."""
        seen = set()
        with self._connection.commands() as client:
            bodies = self._connection.keys.bodies(cache, cluster)
            for name, body in client.hscan_iter(bodies, count=_SCAN_STEP):
                if name not in seen:
                    seen.add(name)
                    yield orjson.loads(unpack(body))

    def redact(self, lock: ClusterLock, cache: str, redacted: Callable[[Object], Object]) -> None:
        """Replace each stored body with what `redacted` leaves of it. It wakes no key."""
        with self._connection.commands() as client:
            bodies = self._connection.keys.bodies(cache, lock.cluster)
            for name, body in client.hscan_iter(bodies, count=_SCAN_STEP):
                obj = orjson.loads(unpack(body))
                if (less := redacted(obj)) != obj:
                    values = [name, body, pack(nesting.dump(less))]
                    self._connection.run("cache/replace_body", {"lease": lock, "cache": cache}, values)

    def routed_items(self, cluster: str, cache: str, controller: str) -> Iterator[str]:
        """The controller's jobs that the cache's objects wake, as text."""
        start = f"{controller}:"
        with self._connection.commands() as client:
            entries = self._connection.keys.entries(cache, cluster)
            for _, text in client.hscan_iter(entries, count=_SCAN_STEP):
                entry = orjson.loads(text)
                for how in "routes", "held", "gated":
                    for item in entry.get(how, ()):
                        if item.startswith(start):
                            yield item

    def drop(self, lock: ClusterLock, cluster: str, cache: str) -> None:
        """`lease` is the cluster's own or, once the cluster is unregistered, the home cluster's."""
        args = {"lease": lock, "cluster": cluster, "cache": cache, "cursor": "0"}
        while (cursor := self._connection.run("cache/drop", args).decode()) != "0":
            args["cursor"] = cursor
