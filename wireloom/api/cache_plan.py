"""The caches that some controllers need in each cluster, whether they are of one revision or of several."""

import dataclasses
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from ..client.indexes import Index
from ..model.kinds import Kind, same_type, type_name
from ..store.membership.registry import Member
from .cache_specs import CacheSpec, DeselectedCacheSpec, cache_ids, deselected_cache_ids, own_routing
from .child_caches import ChildCaches
from .controllers import ControllerSpec, Watch
from .declarations import HOME

T = TypeVar("T")


@dataclass(frozen=True)
class AlwaysOn:
    """What is cached whatever the operators declare."""

    shared: Sequence[Kind] = ()  # in every cluster; a cluster is ready when these are
    indexes: Sequence[Index[Any]] = ()
    at_home: Sequence[Kind] = ()
    declared_shared: Sequence[Kind] = ()  # what `shared` would be without --only-namespace


@dataclass(frozen=True, kw_only=True)
class Demand:
    """All that caches follow from. With several revisions, controllers may have the same name."""

    controllers: Sequence[ControllerSpec]
    indexes: Sequence[Index[Any]]
    sensitive: Sequence[Kind]  # each declaration of a kind as sensitive
    always_on: AlwaysOn
    only_namespaces: Sequence[str]
    children_by_namespace: Sequence[bool]  # see ChildCaches
    read_by_handlers: Sequence[Kind] = ()
    shared_by_others: Sequence[Kind] = ()  # No cluster's readiness depends on these.


class CachePlan:
    """Works out the caches for a demand."""

    def __init__(self, demand: Demand) -> None:
        self.demand = demand
        self._secret_fields: dict[tuple[str, str], list[Sequence[str]]] = {}
        for kind in demand.sensitive:
            self._secret_fields.setdefault((kind.group, kind.kind), []).append(kind.secret_fields)
        self.child_caches: ChildCaches | None = None
        if owners := [one for one in demand.controllers if one.owns_any]:
            self.child_caches = ChildCaches(
                owners,
                self.guarded,
                only_namespaces=demand.only_namespaces,
                by_namespace=demand.children_by_namespace,
            )
        self._plans: dict[tuple[object, ...], dict[str, CacheSpec]] = {}

    def guarded(self, kind: Kind) -> Kind:
        """`kind`, made sensitive if any declaration of it is: the careless one must not leak it."""
        if not (declared := self._secret_fields.get((kind.group, kind.kind))):
            return kind
        paths = tuple(sorted({path for some in declared for path in some})) if all(declared) else ()
        if kind.sensitive and kind.secret_fields == paths:
            return kind
        return dataclasses.replace(kind, sensitive=True, secret_fields=paths)

    def caches(self, member: Member) -> dict[str, CacheSpec]:
        """By id. Clusters in which the same controllers run get the very same dict."""
        running = [controller for controller in self.demand.controllers if controller.runs_in(member)]
        situation = (member.is_home, *running)
        if situation not in self._plans:
            self._plans[situation] = self._plan(member.is_home, running)
        return self._plans[situation]

    def caches_of(self, member: Member, kind: Kind, namespace: str) -> list[CacheSpec]:
        """Those that an object of this type and namespace could be in."""
        wanted = type_name(kind)
        planned = [
            cache
            for cache in self.caches(member).values()
            if cache.namespace in ("", namespace) and type_name(cache.kind) == wanted
        ]
        return [*planned, self.child_caches.of(kind, namespace)] if self.child_caches else planned

    def unannounced(self, member: Member) -> list[ControllerSpec]:
        """The controllers that run in a cluster, and whose keys no cache would wake as they begin to.

        A singleton has no object, and the objects of another may be routed for another revision already.
        """
        controllers = self.demand.controllers

        def runs_elsewhere_too(one: ControllerSpec) -> bool:
            return any(other.name == one.name and other.clusters != one.clusters for other in controllers)

        found = (c for c in controllers if c.runs_in(member) and (c.singleton or runs_elsewhere_too(c)))
        return _distinct(found, lambda one: (one.name, one.clusters))

    def _plan(self, at_home: bool, running: Sequence[ControllerSpec]) -> dict[str, CacheSpec]:
        controllers, always_on = self.demand.controllers, self.demand.always_on
        # A selector's controller gets its kind everywhere, to see deletions in a cluster that has left it.
        placed = [c for c in controllers if c.kind and (at_home or c.clusters is not HOME)]
        declared = [*(c.kind for c in placed if c.kind), *(kind for c in controllers for kind in c.related)]
        declared += self.demand.read_by_handlers
        always = [*always_on.shared, *self.demand.shared_by_others, *(always_on.at_home if at_home else ())]
        caches = self._deselected_caches(placed)
        for kind in dict.fromkeys([*always, *declared]):
            for namespace, id in cache_ids(kind).items():
                primary = [c for c in placed if _includes(id, [c.kind])]
                watches = [(c, one) for c in controllers for one in c.watches if _includes(id, [one.kind])]
                indexes = [index for index in self.demand.indexes if same_type(index._kind, kind)]
                caches[id] = CacheSpec(
                    kind=self.guarded(kind),
                    namespace=namespace,
                    full=_includes(id, declared),
                    shared=_includes(id, always_on.shared),
                    indexes=indexes,
                    calls_operator=bool(watches) or any(one not in always_on.indexes for one in indexes),
                    reconcilers=_distinct((c for c in primary if c in running), own_routing),
                    finalizers=[c for c in primary if c not in running and c.has_finalizers],
                    owners=[c for c in controllers if _includes(id, c.owns)],
                    mappers=_distinct(((c, one) for c, one in watches if one.has_code), _mapper_identity),
                    unmapped=sorted(
                        {(c.name, c.revision) for c, one in watches if not one.has_code and c.revision}
                    ),
                )
        if self.child_caches:
            caches[self.child_caches.inventories.id] = self.child_caches.inventories
        return caches

    def _deselected_caches(self, controllers: Sequence[ControllerSpec]) -> dict[str, CacheSpec]:
        """By id. Controllers that narrow one kind in different ways share them."""
        return {
            id: DeselectedCacheSpec(
                kind=self.guarded(kind),
                namespace=namespace,
                finalizers=[c for c in controllers if id in deselected_cache_ids(c).values()],
            )
            for controller in controllers
            if (kind := controller.widened_kind)
            for namespace, id in deselected_cache_ids(controller).items()
        }


def _includes(id: str, kinds: Iterable[Kind | None]) -> bool:
    return any(id in cache_ids(kind).values() for kind in kinds if kind)


def _mapper_identity(mapper: tuple[ControllerSpec, Watch]) -> Hashable:
    controller, watch = mapper
    return controller.name, watch.fingerprint


def _distinct(things: Iterable[T], identity: Callable[[T], Hashable]) -> list[T]:
    """Where revisions agree, a cache must be just what it would be for one of them."""
    return list({identity(one): one for one in things}.values())
