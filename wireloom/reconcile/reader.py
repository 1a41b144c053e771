"""A run's reads of one cluster. Even a live one goes through the cache first, which tracks it."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import orjson

from ..api import terms
from ..api.cache_specs import FULL, cache_ids, in_namespaces, in_scope
from ..client.indexes import Index, IndexQuery
from ..model import selectors
from ..model.errors import NotFound
from ..model.keys import Key
from ..model.kinds import NO_FIELD, Kind, same_type, type_name
from ..model.objects import Object, key_of, name_of, version_of
from ..model.sensitive import is_marked_stub
from ..store.membership.registry import Health, Member
from ..store.reads import FLEET, Parked, Source, Unwatched, object_topic
from .declared_access import DeclaredAccess, Readable
from .read_ahead import Place
from .run import Run, scope_of
from .sensitive_reads import SensitiveReads

_UNKNOWN = b""


class CachedReader:
    """Answers from the batch's snapshot or Redis, and from the API server where those cannot know."""

    def __init__(self, run: Run, cluster: str, declared_access: DeclaredAccess) -> None:
        self.run = run
        self.declared_access = declared_access
        self.name = cluster
        self._at_home = cluster == run.runtime.home

    def get(self, kind: Kind, namespace: str, name: str, *, live: bool = False) -> Object | None:
        readable = self.declared_access.require(kind, namespace, at_home=self._at_home)
        return self.get_declared(readable, namespace, name, live=live)[1]

    def get_declared(
        self, readable: Readable, namespace: str, name: str, *, live: bool = False
    ) -> tuple[str, Object | None]:
        """The object's namespace, which is empty if its kind has none, and the object."""
        run, kind = self.run, readable.kind
        if run.controller.is_delivery and not live and self._is_pinned(kind, namespace, name):
            return namespace, run.last_seen(self.name, kind, f"{namespace}/{name}")
        try:
            stored_as, body = self._cached(readable, namespace, name)
        except Unwatched as unwatched:
            stored_as, body, live = unwatched.name, None, True
        except Parked as parked:
            if not (live and parked.failing):
                raise
            stored_as, body = f"{namespace}/{name}", None  # The key is woken if the cache ever syncs.
        namespace = stored_as.partition("/")[0]
        obj: Object | None = orjson.loads(body) if body else None
        readable = _as_stored(readable, [obj] if obj else [])
        kind = readable.kind
        if live or run.doubts_object(self.name, kind, stored_as) or (obj is None and readable.is_filtered):
            return namespace, self.get_live(kind, namespace, name, cached=obj)
        if obj and kind.sensitive:
            reads = self._sensitive_reads(readable, readable.cache_for(namespace) or "")
            return namespace, self._whole(kind, obj, reads.body(obj))
        if FULL in readable.needs:
            run.saw(self.name, kind, stored_as, body)
        return namespace, obj and run.note(self.name, kind, obj)

    def _is_pinned(self, kind: Kind, namespace: str, name: str) -> bool:
        """A delivery keeps to its object as it first read it. A later version may be for other clusters."""
        key, own = self.run.owner_key, self.run.declared_access.readable[0].kind
        is_own = (self.name, namespace, name) == (key.cluster, key.namespace, key.name) and same_type(
            kind, own
        )
        return is_own and self.run.has_seen(self.name, kind, f"{namespace}/{name}")

    def _cached(self, readable: Readable, namespace: str, name: str) -> tuple[str, bytes | None]:
        run, cluster = self.run, self.name
        cache = readable.cache_for(namespace) or ""
        routed = self._routed_name(cache)
        snapshot = run.batch.snapshot.bodies_for(run.assignment.item)
        for candidate in (f"{namespace}/{name}", f"/{name}"):
            topic = object_topic(cache, cluster, candidate)
            # Another key of the batch may have brought the object, and then this one does not track it yet.
            body = snapshot.get(topic, _UNKNOWN)  # Another key's write can remove it at any time.
            if body != _UNKNOWN and (candidate == routed or run.reader.keep(topic, run.assignment.reads)):
                return candidate, body
        return run.reader.get(self._source(readable, cache, name=name), namespace, name, routed=routed)

    def _routed_name(self, cache: str) -> str:
        """The key's own object wakes it anyway, on the controller's terms, and so needs no tracking."""
        run = self.run
        if run.controller.owner_kind is None or self.name != run.owner_key.cluster:
            return ""
        is_own_cache = run.declared_access.readable[0].cache_for(run.key.namespace) == cache
        return f"{run.key.namespace}/{run.key.name}" if is_own_cache else ""

    def get_live(
        self, kind: Kind, namespace: str, name: str, *, cached: Object | None = None
    ) -> Object | None:
        """`cached` is what the cache held before the question, and so is gone if the answer is none."""
        run, cluster = self.run, self.name
        try:
            obj = run.call(cluster, lambda api, timeout: api.get(kind, namespace, name, timeout=timeout))
        except NotFound:
            run.learn(cluster, kind, [cached] if cached else [], deleted=True)
            run.saw(cluster, kind, f"{namespace}/{name}", None)
            if not cached:
                self._note_absence(kind, namespace, name)
                run.doubts.checked_object(scope_of(cluster, kind), f"{namespace}/{name}", "")
            return None
        return self._learned(kind, obj)

    def _learned(self, kind: Kind, obj: Object) -> Object:
        self.run.learn(self.name, kind, [obj])
        return self.run.note(self.name, kind, obj)

    def _get_uncached(
        self, kind: Kind, namespace: str, name: str, stub: Object | None = None
    ) -> Object | None:
        """An object whose body Redis never has, and which may have been read ahead."""
        run, place = self.run, Place(type_name(kind), self.name, namespace, name)

        def get(one: Place) -> Object:
            return run.call(
                one.cluster, lambda api, timeout: api.get(kind, one.namespace, one.name, timeout=timeout)
            )

        with run.read_ahead.timing(place):
            obj = run.read_ahead.take(place, get)
            if obj and (not stub or version_of(obj) == version_of(stub)):
                return self._learned(kind, obj)
            return self.get_live(kind, namespace, name, cached=stub)

    def _note_absence(self, kind: Kind, namespace: str, name: str) -> None:
        """A narrowed cache would not see the object's creation outside its selectors."""
        run, cluster = self.run, self.name
        for cache in run.runtime.controller_registry.caches_of(run.member(cluster), kind, namespace):
            if cache.may_lack(name):
                run.batch.snapshot.learn(cluster, [cache.sighted(f"{namespace}/{name}")])

    def _sensitive_reads(self, readable: Readable, cache: str) -> SensitiveReads:
        return SensitiveReads(self.run, readable.kind, Source(cache, self.name, (), str(readable.kind)))

    def _whole(self, kind: Kind, stub: Object, body: bytes | None) -> Object | None:
        if body:
            self.run.saw(self.name, kind, name_of(stub), body)
            return self.run.note(self.name, kind, orjson.loads(body))
        key = key_of(self.name, stub)
        return self._get_uncached(kind, key.namespace, key.name, stub)

    def select(
        self, kind: Kind, namespace: str | None, labels: str, index: IndexQuery, *, live: bool
    ) -> list[Object]:
        readable = self.declared_access.require(kind, namespace, at_home=self._at_home, whole=True)
        return self._select(readable, kind, namespace, labels, index, live=live)

    def select_children(self, kind: Kind, namespace: str, selectors: Sequence[str]) -> list[Object]:
        readable = self.declared_access.for_child(kind, namespace)
        assert readable
        found = (self._select(readable, kind, namespace or None, one, None, live=False) for one in selectors)
        return [obj for some in found for obj in some]

    def _select(
        self,
        readable: Readable,
        kind: Kind,
        namespace: str | None,
        labels: str,
        index: IndexQuery,
        *,
        live: bool,
    ) -> list[Object]:
        clauses = terms.label_clauses(labels) if FULL in readable.needs else []
        if index:
            clauses.append(self.run.runtime.controller_registry.index_clause(kind, *index))
        found: list[Object] = []
        for scope, cache in readable.caches.items():
            if namespace and scope not in ("", namespace):
                continue
            bodies: list[bytes] | None = None
            try:
                bodies = self.run.reader.select(
                    self._source(readable, cache, index and index[0]),
                    clauses,
                    namespace_term=terms.namespace_term(namespace) if namespace else None,
                )
            except Unwatched:
                pass
            except Parked as parked:
                if not (live and parked.failing):
                    raise
            cached = [obj for obj in map(orjson.loads, bodies or ()) if _has_labels(obj, labels)]
            query = f"{cache} {namespace} {labels} {clauses}"
            if live or bodies is None or self.run.doubts_list(self.name, kind, query):
                found += self.list_live(readable.kind, namespace or scope, labels, cached)
                self.run.doubts.checked_list(scope_of(self.name, kind), query)
            else:
                found += self._completed(readable, cache, cached, None if index else labels)
        by_name = {name_of(obj): obj for obj in found if in_namespaces(kind, obj)}
        return [by_name[name] for name in sorted(by_name, key=lambda name: name.split("/"))]

    def list_live(
        self, kind: Kind, namespace: str, labels: str, cached: Sequence[Object] = ()
    ) -> list[Object]:
        run, cluster = self.run, self.name
        selector = selectors.both(kind.labels, labels)
        listed = run.call(
            cluster,
            lambda api, timeout: api.list(
                kind, namespace, labels=selector, fields=kind.fields, timeout=timeout
            ),
        )
        run.learn(cluster, kind, listed)
        names = set(map(name_of, listed))
        for obj in cached:
            if name_of(obj) not in names:  # The cache must learn whether it was deleted or relabelled.
                key = key_of(cluster, obj)
                self.get_live(kind, key.namespace, key.name, cached=obj)
        return [run.note(cluster, kind, obj) for obj in listed]

    def _completed(
        self, readable: Readable, cache: str, cached: list[Object], whole_list_of: str | None = None
    ) -> list[Object]:
        readable = _as_stored(readable, cached)
        kind = readable.kind
        if kind.sensitive and cached:
            bodies = self._sensitive_reads(readable, cache).bodies(cached, whole_list_of)
            wholes = (self._whole(kind, *pair) for pair in zip(cached, bodies, strict=True))
            return [obj for obj in wholes if obj and in_scope(kind, obj)]
        return [self.run.note(self.name, kind, obj) for obj in cached]

    def lookup(self, index: Index[Any], value: str, *, partial: bool) -> dict[Key, Object]:
        """In every cluster, whichever this reading is of."""
        clause = self.run.runtime.controller_registry.index_clause(
            getattr(index, "_kind", None), index, value
        )
        if not self.declared_access.find(index._kind, None, at_home=False, whole=True):
            home = CachedReader(self.run, self.run.runtime.home, self.declared_access)
            objects = home.select(index._kind, None, "", (index, value), live=False)
            return {key_of(home.name, obj): obj for obj in objects}
        readable = self.declared_access.require(index._kind, None, at_home=False, whole=True)
        found = {}
        for cache in readable.caches.values():
            source = self._source(readable, cache, index, cluster=FLEET)
            by_cluster = defaultdict(list)
            for cluster, body in self.run.reader.lookup(source, clause, partial=partial):
                by_cluster[cluster].append(orjson.loads(body))
            for cluster, cached in by_cluster.items():
                there = CachedReader(self.run, cluster, self.declared_access)
                for obj in there._completed(readable, cache, cached):
                    if in_namespaces(index._kind, obj):
                        found[key_of(cluster, obj)] = obj
        return dict(sorted(found.items()))

    def has(self, kind: Kind) -> bool:
        readable = self.declared_access.require(kind, None, at_home=self._at_home)
        return self.run.reader.serves(self._source(readable, next(iter(readable.caches.values()))))

    def current(self, kind: Kind, namespace: str, name: str, *, live: bool = False) -> Object | None:
        """The object that a write is about to change. Looking at it is a tracked read."""
        if not live and self.run.has_seen(self.name, kind, f"{namespace}/{name}"):
            return self.run.last_seen(self.name, kind, f"{namespace}/{name}")
        if readable := self.declared_access.find(kind, namespace, at_home=self._at_home):
            return self.get_declared(readable, namespace, name, live=live)[1]
        if readable := self.declared_access.for_child(kind, namespace):
            with suppress(Parked):  # The key is woken once the cache has synced.
                return self.get_declared(readable, namespace, name, live=live)[1]
        return self.get_live(kind, namespace, name) if live else self._get_uncached(kind, namespace, name)

    def members(self) -> Sequence[tuple[Member, Health]]:
        return self.run.reader.members()

    def clusters_with(self, kind: Kind, labels: str, *, partial: bool) -> set[str]:
        self.run.batch.snapshot.write_through()
        [clause] = terms.label_clauses(labels)
        sources = (Source(cache, FLEET, (FULL,), str(kind)) for cache in cache_ids(kind).values())
        return {
            cluster for one in sources for cluster, _ in self.run.reader.lookup(one, clause, partial=partial)
        }

    def _source(
        self,
        readable: Readable,
        cache: str,
        index: Index[Any] | None = None,
        *,
        cluster: str = "",
        name: str = "",
    ) -> Source:
        """A cache that is about to be read, once it has this batch's writes, or those to one `name`."""
        self.run.batch.snapshot.write_through(if_it_concerns=cache, name=name)
        return Source(
            cache, cluster or self.name, readable.needs, str(readable.kind), index._id if index else ""
        )


def _as_stored(readable: Readable, cached: Sequence[Object]) -> Readable:
    """Another revision may call the kind sensitive, and then this one too must get the bodies elsewhere."""
    if readable.kind.sensitive or not any(map(is_marked_stub, cached)):
        return readable
    return replace(readable, kind=replace(readable.kind, secret_fields=[NO_FIELD]))


def _has_labels(obj: Object, selector: str) -> bool:
    return not selector or selectors.labels_match(selector, obj["metadata"].get("labels"))
