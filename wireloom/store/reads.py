"""Tracked reads of the caches and the registry. Unknown is raised, never shown as absent."""

from collections.abc import Collection, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import orjson

from ..model.errors import ClusterGone, UsageError
from . import records
from .cache.compression import unpack
from .membership.registry import Health, Member
from .redis.connection import Connection
from .work_items import WorkItem

FLEET = "*"
MOST_READS = 20_000  # The limit for one run, since Redis keeps each read and returns all at the next claim.
_WIDEST_CLAUSE = 1000  # Each of a clause's terms costs Redis several commands, all in one call.


class Parked(BaseException):
    """Ends a run that asked what cannot be answered yet. `except Exception` does not catch it."""

    def __init__(
        self, reason: str, *, after: float | None = None, absent: bool = False, failing: bool = False
    ) -> None:
        super().__init__(reason)
        self.after = after  # when to ask again even if nothing has changed
        self.absent = absent  # the cluster does not serve the kind
        self.failing = failing  # The cache has not synced, and the watcher's last try has failed.


class Unwatched(Exception):
    """The kind has no watch, so only its server has the answer. The read has been tracked all the same."""

    def __init__(self, name: str = "") -> None:
        self.name = name  # the name that the cache knows the object by


class NamespaceNeeded(UsageError):
    """A namespaced kind was read by name alone."""


@dataclass(frozen=True, slots=True)
class Source:
    """A cache in a cluster, and what it must provide for its answer to count."""

    cache: str
    cluster: str
    needs: Sequence[str]
    title: str  # for messages
    index: str = ""  # the id of the index that the last clause of a query is for


def object_topic(cache: str, cluster: str, name: str) -> str:
    return f"{cache}|{cluster}|o|{name}"


def change_cause(cache: str, cluster: str, name: str, version: str) -> str:
    """How a change is noted as the cause of a wake. A removal's version is `gone:UID`."""
    return f"{cache}|{cluster}|{name}@{version}"


# A fan-out's coordinator reads every cluster's records each second, and they seldom change.
_member = lru_cache(maxsize=16_384)(Member.decode)
_health = lru_cache(maxsize=1024)(partial(records.decode, Health))


class Reader:
    """Reads from Redis. Given an `item`, it tracks each read, and raises Fenced once the lease has ended."""

    def __init__(
        self, connection: Connection, item: WorkItem | None = None, ticket: str | None = None
    ) -> None:
        self._connection = connection
        self._identity = {"item": item and str(item), "ticket": ticket}
        self.tracked: set[str] = set()

    def get(self, source: Source, namespace: str, name: str, *, routed: str = "") -> tuple[str, bytes | None]:
        """The name that the cache knows the object by, and its body. The name `routed` is not tracked."""
        answer, bodies = self._ask("reads/object", source, namespace=namespace, name=name, routed=routed)
        if "needs_namespace" in answer:
            raise NamespaceNeeded(f"{source.title} is namespaced: give the namespace of {name!r}")
        if "unwatched" in answer:
            raise Unwatched(answer["name"])
        return answer["name"], bodies[0]

    def keep(self, topic: str, earlier: Collection[str]) -> bool:
        """Count an object as read without asking Redis, if it is among the `earlier` run's tracked reads."""
        read = f"{topic}\0"
        if read in earlier:
            self.tracked.add(read)
            self._check_limit()
        return read in earlier

    def has_added(self, topic: str, earlier: Collection[str]) -> bool:
        """Whether it has read an object that is not among the `earlier` run's tracked reads."""
        return (read := f"{topic}\0") in self.tracked and read not in earlier

    def select(
        self, source: Source, clauses: Sequence[Sequence[str]], *, namespace_term: str | None = None
    ) -> list[bytes]:
        """The objects that have a term of each clause.

        A very wide clause is ignored, as is that of an index which the cache lacks, so check them again.
        """
        narrow = [clause for clause in clauses if len(clause) <= _WIDEST_CLAUSE]
        found, unindexed = self._list(source, filter=narrow, namespace_term=namespace_term)
        if unindexed:
            return self.select(replace(source, index=""), clauses[:-1], namespace_term=namespace_term)
        return list(found.values())

    def lookup(self, source: Source, terms: Sequence[str], *, partial: bool) -> list[tuple[str, bytes]]:
        """The cluster and body of each object in the fleet that has one of the terms.

        A cluster whose cache lacks the index gives all its objects, so check them again.
        """
        found, unindexed = self._list(source, filter=[terms], partial=partial)
        for cluster in unindexed:
            with suppress(Parked, ClusterGone) if partial else nullcontext():
                found |= self._list(replace(source, cluster=cluster, index=""), filter=[], as_polled=True)[0]
        return [(place.partition("\0")[0], body) for place, body in found.items()]

    def _list(self, source: Source, **args: Any) -> tuple[dict[str, bytes], set[str]]:
        """Bodies by their place, and the clusters that lack the index: see `lua/reads/list.lua`."""
        found, unindexed = dict[str, bytes](), set[str]()
        if source.index:
            args |= {"needs": [*source.needs, source.index], "needs_without_index": source.needs}
        while True:
            answer, bodies = self._ask("reads/list", source, **args)
            if "unwatched" in answer:
                raise Unwatched
            found.update(zip(answer["places"], bodies, strict=True))
            unindexed.update(answer.get("unindexed", ()))
            args |= {"cursor": answer.get("cursor"), "rest": answer.get("rest")}
            if not (args["cursor"] or args["rest"]):
                return found, unindexed

    def serves(self, source: Source) -> bool:
        try:
            self._ask("reads/state", source)
        except Parked as parked:
            if not parked.absent:
                raise
            return False
        return True

    def member(self, cluster: str, *, track: bool = False) -> tuple[Member, bool]:
        """A member, and whether its circuit breaker has tripped. If so, the reset wakes the work item."""
        answer, bodies = self._run("reads/clusters", {"cluster": cluster, "track": track})
        return Member.decode(bodies[0]), answer["tripped"]

    def members(self) -> list[tuple[Member, Health]]:
        answer, bodies = self._run("reads/clusters", {})
        members = sorted(map(_member, bodies), key=lambda member: member.name)
        return [(one, _health(answer["health"].get(one.name, "{}"))) for one in members]

    def _ask(self, script: str, source: Source, **args: Any) -> tuple[dict[str, Any], list[Any]]:
        where = {"cache": source.cache, "cluster": source.cluster, "needs": source.needs}
        answer, bodies = self._run(script, where | args)
        if status := answer.get("status"):
            cluster = answer.get("cluster", source.cluster)
            if status == "absent":
                raise Parked(f"cluster {cluster} does not serve {source.title}", absent=True)
            if status == "unlisted":
                raise UsageError(f"cluster {cluster} cannot list {source.title}: get its objects by name")
            cause = f": {answer['error']}" if answer["error"] else ""
            raise Parked(f"{source.title} has not synced in cluster {cluster}{cause}", failing=bool(cause))
        return answer, [body and unpack(body) for body in bodies]

    def _run(self, script: str, args: dict[str, Any]) -> tuple[dict[str, Any], list[Any]]:
        self._check_limit()  # so that a run which catches the error tracks no more
        text, bodies = self._connection.run(script, self._identity | args)
        answer = orjson.loads(text)
        self.tracked.update(answer["tracked"])
        self._check_limit()
        if "unknown" in answer:
            raise Parked(answer["unknown"], after=answer.get("after"))
        if "gone" in answer:
            raise ClusterGone(f"no cluster named {args['cluster']!r} is registered")
        return answer, bodies

    def _check_limit(self) -> None:
        if len(self.tracked) > MOST_READS:
            raise UsageError(
                f"a run may make at most {MOST_READS:,} different reads: use one list or index for many gets"
            )
