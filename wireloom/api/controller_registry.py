"""All that a process's apps declare, and the caches that follow from it."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ..client.indexes import Index
from ..client.scope import Scope
from ..model.builtin_kinds import is_built_in
from ..model.errors import UsageError
from ..model.kinds import Kind, same_type, type_name
from ..store.membership.registry import Member
from .app import App
from .cache_specs import CacheSpec, DeselectedCacheSpec, cache_ids, deselected_cache_ids
from .child_caches import ChildCaches
from .controllers import ControllerSpec
from .declarations import HOME
from .namespace_limit import NamespaceLimit


@dataclass(frozen=True)
class AlwaysOn:
    """What is cached whatever the operators declare."""

    shared: Sequence[Kind] = ()  # in every cluster; a cluster is ready when these are
    indexes: Sequence[Index[Any]] = ()
    at_home: Sequence[Kind] = ()
    declared_shared: Sequence[Kind] = ()  # what `shared` would be without --only-namespace


class ControllerRegistry:
    """A process's controllers and indexes, and the caches that they need in each cluster."""

    def __init__(self, apps: Sequence[App], always_on: AlwaysOn, scope: Scope | None = None) -> None:
        self.scope = scope or Scope()
        self.always_on = always_on
        self.declared: dict[str, ControllerSpec] = {}  # the controllers before --only-namespace narrows them
        self.indexes = list(always_on.indexes)
        for app in apps:
            self.indexes += app._indexes
            for controller in app._controllers:
                if self.declared.setdefault(controller.name, controller) is not controller:
                    raise UsageError(f"two controllers are named {controller.name!r}: give one a name=")
        limit = NamespaceLimit(apps, self.scope.namespaces)
        self.controllers = {name: limit.controller(one) for name, one in self.declared.items()}
        for controller in self.controllers.values():
            if taken := self.controllers.keys() & set(controller.previous_names):
                raise UsageError(
                    f"controller {controller.name} has {min(taken)!r} in previous_names=, "
                    "and a controller of that name still exists: remove one of the two"
                )
        _check_fan_outs(self.controllers.values())
        named = [index._kind for index in self.indexes]
        for controller in self.controllers.values():
            named += filter(
                None, (controller.kind, *controller.related, *(w.kind for w in controller.writes))
            )
        self._sensitive: dict[tuple[str, str], list[Sequence[str]]] = {}
        for kind in (kind for kind in named if kind.sensitive):
            self._sensitive.setdefault((kind.group, kind.kind), []).append(kind.secret_fields)
        self.child_caches = self._child_caches(apps)
        self._plans: dict[tuple[object, ...], dict[str, CacheSpec]] = {}
        # Fingerprints are taken now, before any of the functions has run and changed what it refers to.
        for cache in self._plan(at_home=True, running=[]).values():
            _ = cache.shape

    def _child_caches(self, apps: Sequence[App]) -> ChildCaches | None:
        if not (owners := [one for one in self.controllers.values() if one.owns_any]):
            return None
        rules = (rule for app in apps if any(one.owns_any for one in app._controllers) for rule in app._rules)
        only = self.scope.namespaces
        is_limited = bool(only) or any(rule.namespaces for rule in rules)
        return ChildCaches(owners, self.guarded, only_namespaces=only, by_namespace=is_limited)

    def guarded(self, kind: Kind) -> Kind:
        """`kind`, made sensitive if any declaration of it is: the careless one must not leak it."""
        if not (declared := self._sensitive.get((kind.group, kind.kind))):
            return kind
        paths = tuple(sorted({path for some in declared for path in some})) if all(declared) else ()
        if kind.sensitive and kind.secret_fields == paths:
            return kind
        return dataclasses.replace(kind, sensitive=True, secret_fields=paths)

    def caches(self, member: Member) -> dict[str, CacheSpec]:
        """By id. Clusters in which the same controllers run get the very same dict."""
        running = [controller for controller in self.controllers.values() if controller.runs_in(member)]
        situation = (member.is_home, *running)
        if situation not in self._plans:
            self._plans[situation] = self._plan(member.is_home, running)
        return self._plans[situation]

    def _plan(self, at_home: bool, running: Sequence[ControllerSpec]) -> dict[str, CacheSpec]:
        controllers = list(self.controllers.values())
        # A selector's controller gets its kind everywhere, to see deletions in a cluster that has left it.
        placed = [c for c in controllers if c.kind and (at_home or c.clusters is not HOME)]
        declared = [*(c.kind for c in placed if c.kind), *(kind for c in controllers for kind in c.related)]
        always = [*self.always_on.shared, *(self.always_on.at_home if at_home else ())]
        caches = self._deselected_caches(placed)
        for kind in dict.fromkeys([*always, *declared]):
            for namespace, id in cache_ids(kind).items():
                primary = [c for c in placed if _includes(id, [c.kind])]
                caches[id] = CacheSpec(
                    kind=self.guarded(kind),
                    namespace=namespace,
                    full=_includes(id, declared),
                    shared=_includes(id, self.always_on.shared),
                    indexes=[index for index in self.indexes if same_type(index._kind, kind)],
                    reconcilers=[c for c in primary if c in running],
                    finalizers=[c for c in primary if c not in running and c.has_finalizers],
                    owners=[c for c in controllers if _includes(id, c.owns)],
                    mappers=[(c, one) for c in controllers for one in c.watches if _includes(id, [one.kind])],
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

    def caches_of(self, member: Member, kind: Kind, namespace: str) -> list[CacheSpec]:
        """Those that an object of this type and namespace could be in."""
        wanted = type_name(kind)
        planned = [
            cache
            for cache in self.caches(member).values()
            if cache.namespace in ("", namespace) and type_name(cache.kind) == wanted
        ]
        return [*planned, self.child_caches.of(kind, namespace)] if self.child_caches else planned


def _check_fan_outs(controllers: Iterable[ControllerSpec]) -> None:
    """A built-in kind gets Events and no status, so any number of fan-outs can share one."""
    by_kind: dict[tuple[str, str], str] = {}
    for one in controllers:
        if not (one.is_delivery and (kind := one.owner_kind)) or is_built_in(kind):
            continue
        if (other := by_kind.setdefault((kind.group, kind.kind), one.name)) != one.name:
            raise UsageError(
                f"controllers {other} and {one.name} both fan out {kind.kind}, "
                "which has one status for the two: make them one controller"
            )


def _includes(id: str, kinds: Iterable[Kind | None]) -> bool:
    return any(id in cache_ids(kind).values() for kind in kinds if kind)
