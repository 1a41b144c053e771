"""The objects that runs have read outside a narrowed cache's selectors, as a watcher follows them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..redis.connection import Connection
from .cluster_locks import ClusterLock

_STEP = 1000


class Sighting(NamedTuple):
    name: str  # namespace/name
    version: str = ""  # empty if there is no such object
    deleted_uid: str = ""  # set if the version is that of its deletion


class OutsideReads:
    """Stores the versions of objects read outside one cache's selectors, by `lua/lib/outside.lua`'s rules."""

    def __init__(self, connection: Connection, cluster: str, cache: str) -> None:
        self._connection = connection
        self._cluster = cluster
        self._cache = cache

    def versions(self) -> dict[str, str]:
        """By name. An absent object's is empty."""
        found = self._connection.hscan(self._connection.keys.outside(self._cache, self._cluster))
        return {name: version.decode() for name, version in found}

    def prune(self) -> list[str]:
        """Forget the objects that nothing reads any more, and return the names of the rest."""
        names, place = list(self.versions()), {"cache": self._cache, "cluster": self._cluster}
        return [
            name.decode()
            for start in range(0, len(names), _STEP)
            for name in self._connection.run(
                "cache/outside_prune", place | {"names": names[start : start + _STEP]}
            )
        ]

    def take_unchecked(self) -> list[str]:
        """The names that workers have noted since the last call."""
        keys, names = self._connection.keys, list[str]()
        # The cache is unlisted first, so that a name which is noted meanwhile lists it again.
        self._connection.command("SREM", keys.unchecked_caches, f"{self._cache}|{self._cluster}")
        while some := self._connection.command("SPOP", keys.unchecked(self._cache, self._cluster), _STEP):
            names += map(bytes.decode, some)
        return names

    def commit(
        self, lock: ClusterLock, seen: Sequence[Sighting], *, ordered: bool, revised: bool = False
    ) -> None:
        """Wake the readers of each object that has changed or, with `revised`, that exists."""
        args = {"lock": lock, "cache": self._cache, "ordered": ordered, "revised": revised}
        self._connection.run_all("cache/outside_commit", args, seen)


def with_unchecked_reads(connection: Connection) -> Iterable[tuple[str, str]]:
    """The id and the cluster of each cache for which `take_unchecked` has names."""
    places = (place.partition("|") for place in connection.smembers(connection.keys.unchecked_caches))
    return [(cache, cluster) for cache, _, cluster in places]
