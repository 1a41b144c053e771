"""The caches as a whole: opening them for writing, looking into them, and dropping them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import orjson

from ...model import nesting
from ...model.objects import Object
from ..redis.budget import Row
from ..redis.connection import Repository, seconds_of
from ..redis.pipelines import read_together
from .cluster_locks import ClusterLock
from .compression import pack, unpack
from .writer import CacheWriter, Change

_STATE_FIELDS = ("kind", "status", "error", "position", "names", "shape", "contact", "restarts")


@dataclass(frozen=True)
class CacheState:
    cluster: str
    cache: str
    kind: str  # as in "apps/v1/Deployment"
    status: str  # syncing, synced, or absent if the cluster does not serve the kind
    error: str
    resource_version: str
    objects: int
    names: tuple[str, ...] = ()  # the plural and any short names, once a list has begun
    shape: str = ""  # the CacheSpec's shape at the latest list
    silent_for: float | None = field(default=None, compare=False)  # seconds since the server was last heard
    restarts: int = 0  # of its reflector, after failures

    @property
    def is_well(self) -> bool:
        return self.status == "synced" and not self.error


class Caches(Repository):
    """The caches of all clusters. Reads through this class are not tracked."""

    def writer(self, lock: ClusterLock, cache: str) -> CacheWriter:
        return CacheWriter(self._connection, lock, cache)

    def write_through(self, cluster: str, changes: Sequence[Change]) -> None:
        """Store the replies to a worker's writes, ahead of their watch events."""
        rows, args, revised = (
            [(one.cache, *one.values()) for one in changes],
            {"cluster": cluster},
            list[Row](),
        )
        stubs = list[Change]()
        for start, [reply, refused] in (
            self._connection.run_in_steps("cache/write_through", args, rows) if rows else ()
        ):
            conflicts = zip((start + number for number in reply[::2]), reply[1::2], strict=True)
            revised += (rows[number] for number, stored in conflicts if changes[number].differs_from(stored))
            stubs += (changes[start + number].as_stub() for number in refused)
        self._connection.run_all("cache/write_through", args | {"revised": True}, revised)
        if stubs:
            self.write_through(cluster, stubs)

    def last_listed(self, cluster: str, kind: str) -> str:
        """Changes whenever a list of the kind begins, as it does when the kind's schema may have changed."""
        return self._connection.hget(self._keys.provenance(cluster), f"{kind} listed")

    def ids(self, cluster: str) -> list[str]:
        return sorted(self._connection.smembers(self._keys.caches(cluster)))

    def states(self, cluster: str) -> list[CacheState]:
        return self.states_of([cluster])[cluster]

    def states_of(self, clusters: Sequence[str]) -> dict[str, list[CacheState]]:
        with self._connection.commands() as client, client.pipeline(transaction=len(clusters) == 1) as batch:
            for cluster in clusters:
                batch.smembers(self._keys.caches(cluster))
            ids = zip(clusters, read_together(batch), strict=True)
            places = [(cluster, cache.decode()) for cluster, caches in ids for cache in sorted(caches)]
            for cluster, cache in places:
                batch.hmget(self._keys.state(cache, cluster), *_STATE_FIELDS)
                batch.hlen(self._keys.bodies(cache, cluster))
            *replies, clock = read_together(batch.time())
        states: dict[str, list[CacheState]] = {cluster: [] for cluster in clusters}
        for (cluster, cache), fields, count in zip(places, replies[::2], replies[1::2], strict=True):
            kind, status, error, version, names, shape, contact, restarts = (
                value.decode() if value else "" for value in fields
            )
            if status:  # A cache that is being dropped has none.
                silent_for = max(0, seconds_of(clock) - float(contact)) if contact else None
                more = tuple(names.split()), shape, silent_for, int(restarts or 0)
                states[cluster].append(CacheState(cluster, cache, kind, status, error, version, count, *more))
        return states

    def has(self, cluster: str, caches: Sequence[str], name: str) -> bool | None:
        """Whether one of the caches has that `namespace/name`. None if none has, but not all have synced."""
        with self._connection.commands() as client, client.pipeline(transaction=False) as batch:
            for cache in caches:
                batch.hexists(self._keys.bodies(cache, cluster), name)
                batch.hget(self._keys.state(cache, cluster), "status")
            replies = batch.execute()
        if any(replies[::2]):
            return True
        return False if set(replies[1::2]) == {b"synced"} else None

    def objects(self, cluster: str, cache: str) -> Iterator[Object]:
        """Each stored object once, a few at a time, so not as of one moment. Check `states` first."""
        return (orjson.loads(unpack(body)) for _, body in self._bodies(cluster, cache))

    def _bodies(self, cluster: str, cache: str) -> Iterator[tuple[str, bytes]]:
        """The names come from the entries, since a scan of the bodies has no bound in bytes."""
        names = list({name: None for name, _ in self._connection.hscan(self._keys.entries(cache, cluster))})
        args, rows = {"cache": cache, "cluster": cluster}, [[name] for name in names]
        for start, [bodies] in self._connection.run_in_steps("cache/bodies", args, rows):
            yield from ((names[at], body) for at, body in enumerate(bodies, start) if body)

    def redact(self, lock: ClusterLock, cache: str, redacted: Callable[[Object], Object]) -> None:
        """Replace each stored body with what `redacted` leaves of it. It wakes no key."""
        for name, body in self._bodies(lock.cluster, cache):
            obj = orjson.loads(unpack(body))
            if (less := redacted(obj)) != obj:
                values = name, body, pack(nesting.dump(less))
                self._connection.run("cache/replace_body", {"lock": lock, "cache": cache}, values)

    def routed_items(self, cluster: str, cache: str, controller: str) -> Iterator[str]:
        """The controller's work items that the cache's objects wake, as text."""
        start = f"{controller}:"
        for _, text in self._connection.hscan(self._keys.entries(cache, cluster)):
            entry = orjson.loads(text)
            for group in "routes", "held", "gated":
                yield from (item for item in entry.get(group, ()) if item.startswith(start))

    def drop(self, lock: ClusterLock, cluster: str, cache: str) -> None:
        """Delete a cache. `lock` is the cluster's own or, once that is unregistered, the home cluster's."""
        self._connection.run_to_end("cache/drop", {"lock": lock, "cluster": cluster, "cache": cache})
