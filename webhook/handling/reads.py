"""A handler's reads of one cluster: from the caches, and where those cannot answer, from the API server."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import orjson

from ...api import terms
from ...api.cache_specs import FULL, in_namespaces
from ...client.indexes import Index, IndexQuery
from ...installation.parallel import map_in_parallel
from ...kube.config.kubeconfig import KubeconfigError
from ...kube.protocol import KubeApi
from ...model import selectors, sensitive
from ...model.errors import ApiError, ClusterGone, NotFound, NotServed, Unreachable, WireloomError
from ...model.keys import Key
from ...model.kinds import Kind
from ...model.objects import Object, key_of, name_of, trimmed
from ...model.redaction.redactor import Redactor
from ...reconcile.declared_access import DeclaredAccess, Readable
from ...store.errors import StoreUnavailable
from ...store.membership.registry import Health, Member
from ...store.reads import FLEET, Parked, Source, Unwatched
from ..sources import Sources
from .mending import Mending

T = TypeVar("T")

_HAS_NO_MATCH: tuple[type[WireloomError], ...] = (NotServed, ClusterGone)


class Overdue(WireloomError):
    """The request has had its answer, so its handler may start no further call."""


@dataclass(frozen=True, kw_only=True)
class Reading:
    """What the reads of one call of a handler share. `deadline` is on the monotonic clock."""

    sources: Sources
    declared_access: DeclaredAccess
    namespace: str
    deadline: float
    secrets: Redactor
    mending: Mending
    is_for_member: bool  # False while it is not known that the cluster which asks is still in the fleet.


class HandlerReader:
    """Nothing is tracked, parked or written to the caches."""

    def __init__(self, reading: Reading, cluster: str) -> None:
        self.name = cluster
        self.deadline = reading.deadline
        self._reading = reading
        self._sources = reading.sources
        self._listing = reading.sources.directory.listing
        self._reader = reading.sources.store.reader()
        self._require = partial(reading.declared_access.require, at_home=cluster == reading.sources.home)

    def get(self, kind: Kind, namespace: str, name: str, *, live: bool = False) -> Object | None:
        readable = self._require(kind, namespace)
        if not live and self._is_watched():
            with self._unless_unknown():
                source = self._source(readable, readable.cache_for(namespace) or "")
                if body := self._reader.get(source, namespace, name)[1]:
                    return next(self._whole(readable.kind, [orjson.loads(body)]), None)
                if not readable.is_filtered:  # A narrowed cache lacks objects that exist.
                    return None
        return self._get_live(readable.kind, namespace, name)

    def select(
        self, kind: Kind, namespace: str | None, labels: str, index: IndexQuery, *, live: bool
    ) -> list[Object]:
        readable = self._require(kind, namespace, whole=True)
        clauses = terms.label_clauses(labels) if FULL in readable.needs else []
        clauses += [self._sources.registry.index_clause(kind, *index)] if index else []
        live = live or (readable.kind.sensitive and not index)  # One list costs less than a get for each.
        found: list[Object] = []
        for scope, cache in readable.caches.items():
            if not namespace or scope in ("", namespace):
                source = self._source(readable, cache, index and index[0])
                some = None if live else self._select_cached(readable.kind, source, clauses, namespace)
                if some is None:
                    some = self._list_live(readable.kind, namespace or scope, labels)
                found += some
        wanted = (
            obj
            for obj in found
            if in_namespaces(kind, obj) and selectors.labels_match(labels, obj["metadata"].get("labels"))
        )
        wanted = (obj for obj in wanted if not self._reading.mending.leaves_out(obj))
        return sorted(wanted, key=lambda obj: name_of(obj).split("/"))

    def lookup(self, index: Index[Any], value: str, *, partial: bool) -> dict[Key, Object]:
        """In every cluster, whichever this reader is of."""
        clause = self._sources.registry.index_clause(getattr(index, "_kind", None), index, value)
        readable = self._require(index._kind, None, whole=True)
        self._check_caller()
        if self._listing.is_current and self._listing.registered <= self._listing.watched:
            with self._unless_unknown():
                return dict(sorted(self._lookup_cached(readable, index, clause, partial=partial)))
        return dict(sorted(self._lookup_in_each(index, value, partial=partial)))

    def has(self, kind: Kind) -> bool:
        readable = self._require(kind, None)
        if self._is_watched():
            with self._unless_unknown():
                return self._reader.serves(self._source(readable, next(iter(readable.caches.values()))))
        with suppress(NotServed):
            return bool(self.call(lambda api, timeout: api.resource(kind, timeout=timeout)))
        return False

    def members(self) -> Sequence[tuple[Member, Health]]:
        self._check_caller()
        if not self._listing.is_complete:
            raise _no_list()
        return [(member, self._listing.health[name]) for name, member in self._listing.members.items()]

    def call(self, request: Callable[[KubeApi, float], T]) -> T:
        self._check_caller()
        listing = self._listing
        if self.name not in listing.members and listing.is_current:  # It may have joined a moment ago.
            self._sources.directory.refresh()
            listing = self._sources.directory.listing
        if not (member := listing.members.get(self.name)):
            if not listing.is_current:
                raise _no_list()
            raise ClusterGone(f"no cluster named {self.name!r} is registered")
        if not (member.is_home or member.name in listing.registered):
            raise Unreachable(f"cluster {self.name} has been removed, and may yet return")
        return request(self._sources.connections.client(member), self.deadline - time.monotonic())

    def _check_caller(self) -> None:
        if time.monotonic() >= self.deadline:
            raise Overdue("the handler's time has run out")
        if not self._reading.is_for_member:
            raise _no_list()

    def _is_watched(self) -> bool:
        self._check_caller()
        return self.name in self._sources.directory.listing.watched

    @contextmanager
    def _unless_unknown(self) -> Iterator[None]:
        """Leaves the block if the caches cannot answer."""
        try:
            yield
        except StoreUnavailable:
            self._sources.directory.distrust_redis()
        except (Parked, Unwatched):
            pass

    def _source(self, readable: Readable, cache: str, index: Index[Any] | None = None) -> Source:
        return Source(cache, self.name, readable.needs, str(readable.kind), index._id if index else "")

    def _select_cached(
        self, kind: Kind, source: Source, clauses: Sequence[Sequence[str]], namespace: str | None
    ) -> list[Object] | None:
        if self._is_watched():
            with self._unless_unknown():
                term = terms.namespace_term(namespace) if namespace else None
                bodies = self._reader.select(source, clauses, namespace_term=term)
                return list(self._whole(kind, map(orjson.loads, bodies)))
        return None

    def _lookup_cached(
        self, readable: Readable, index: Index[Any], clause: Sequence[str], *, partial: bool
    ) -> Iterator[tuple[Key, Object]]:
        for cache in readable.caches.values():
            source = replace(self._source(readable, cache, index), cluster=FLEET)
            for cluster, body in self._reader.lookup(source, clause, partial=partial):
                whole = HandlerReader(self._reading, cluster)._whole(readable.kind, [orjson.loads(body)])
                for obj in whole:
                    if in_namespaces(index._kind, obj) and not self._reading.mending.leaves_out(obj):
                        yield key_of(cluster, obj), obj

    def _lookup_in_each(self, index: Index[Any], value: str, *, partial: bool) -> list[tuple[Key, Object]]:
        reading, passed_over = self._reading, _HAS_NO_MATCH
        if partial:  # A silent cluster must leave the handler time to answer without it.
            reading = replace(reading, deadline=(time.monotonic() + self.deadline) / 2)
            passed_over += (Unreachable, ApiError, KubeconfigError, Overdue)

        def find(cluster: str) -> list[tuple[Key, Object]]:
            with suppress(*passed_over):
                there = HandlerReader(reading, cluster)
                found = there.select(index._kind, None, "", (index, value), live=False)
                return [(key_of(cluster, obj), obj) for obj in found]
            return []

        clusters = [one.name for one, _ in self.members() if not self._listing.has_left(one)]
        return [pair for pairs in map_in_parallel(find, clusters) for pair in pairs]

    def _whole(self, kind: Kind, cached: Iterable[Object]) -> Iterator[Object]:
        """Redis has only the metadata of a sensitive kind."""
        for obj in cached:
            if not (kind.sensitive or sensitive.is_marked_stub(obj)):
                yield obj
            elif whole := self._get_live(kind, obj["metadata"].get("namespace", ""), obj["metadata"]["name"]):
                yield whole

    def _get_live(self, kind: Kind, namespace: str, name: str) -> Object | None:
        with suppress(NotFound):
            obj = self.call(lambda api, timeout: api.get(kind, namespace, name, timeout=timeout))
            return self._noted(kind, obj)
        return None

    def _list_live(self, kind: Kind, namespace: str, labels: str) -> list[Object]:
        selector = selectors.both(kind.labels, labels)
        listed = self.call(
            lambda api, timeout: api.list(
                kind, namespace, labels=selector, fields=kind.fields, timeout=timeout
            )
        )
        return [self._noted(kind, obj) for obj in listed]

    def _noted(self, kind: Kind, obj: Object) -> Object:
        if kind.sensitive:
            self._reading.secrets.add(
                sensitive.payload(obj, kind.secret_fields), obj["metadata"].get("uid", "")
            )
        return trimmed(obj)


def _no_list() -> Unreachable:
    return Unreachable("the list of clusters is not known while Redis is away or no watcher has filled it")
