"""What a controller or a handler has declared that it may touch, and the errors for going beyond that."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from ..api.admission.handlers import HandlerSpec
from ..api.cache_specs import FULL, cache_ids
from ..api.child_caches import ChildCaches
from ..api.controller_registry import ControllerRegistry
from ..api.controllers import ControllerSpec
from ..api.declarations import HOME, Write
from ..logs import repeats
from ..model.errors import UsageError
from ..model.kinds import Kind, same_type
from ..store.reads import Parked


@dataclass(frozen=True)
class Readable:
    kind: Kind
    caches: dict[str, str]  # ids by namespace, or one under ""
    needs: tuple[str, ...]
    home_only: bool = False

    @property
    def is_filtered(self) -> bool:
        return bool(self.kind.labels or self.kind.fields)

    def cache_for(self, namespace: str) -> str | None:
        return self.caches.get(namespace) or self.caches.get("")


class DeclaredAccess:
    """Finds the declaration that covers a read or a write, or says what to declare."""

    def __init__(
        self,
        readable: Sequence[Readable],
        writable: Sequence[Write],
        controller: ControllerSpec | None,
        child_caches: ChildCaches | None = None,
        *,
        handler: HandlerSpec | None = None,
    ) -> None:
        """A controller has `child_caches` if it owns `Kind.ANY`. The shared caches have no declarer."""
        self._spec = controller
        self._handler = handler
        self._declarer = f"controller {controller.name}" if controller else str(handler or "")
        self.child_caches = child_caches
        self._writable = writable
        self.readable = readable
        self._remembered = lru_cache(maxsize=4096)(self._find)

    @classmethod
    def of_controller(cls, registry: ControllerRegistry, controller: ControllerSpec) -> "DeclaredAccess":
        """Its own kind is the first that is readable."""

        def readable(spec: ControllerSpec) -> list[Readable]:
            own, home_only = filter(None, [spec.owner_kind]), spec.clusters is HOME or spec.is_delivery
            return [
                *(Readable(registry.guarded(k), cache_ids(k), (FULL,), home_only) for k in own),
                *(Readable(registry.guarded(k), cache_ids(k), (FULL,)) for k in spec.related),
            ]

        spec = registry.declared[controller.name]
        # A delivery key may change its object at home as the coordinator may.
        coordinator = spec.fan_out.coordinator if spec.fan_out and spec.is_delivery else None
        at_home = registry.declared[coordinator].changes if coordinator else ()
        child_caches = registry.child_caches if spec.owns_any else None
        declared = cls(readable(spec), (*at_home, *spec.changes), spec, child_caches)
        only = registry.scope.namespaces
        return _LimitedAccess(readable(controller), declared, only) if only else declared

    @classmethod
    def of_handler(cls, registry: ControllerRegistry, handler: HandlerSpec) -> "DeclaredAccess":
        def readable(spec: HandlerSpec) -> list[Readable]:
            return [Readable(registry.guarded(k), cache_ids(k), (FULL,)) for k in (spec.kind, *spec.reads)]

        spec = registry.declared_handlers[handler.phase, handler.id]
        declared, only = cls(readable(spec), [], None, handler=spec), registry.scope.namespaces
        return _LimitedAccess(readable(handler), declared, only) if only else declared

    @classmethod
    def of_views(cls, registry: ControllerRegistry) -> "DeclaredAccess":
        def readable(kinds: Sequence[Kind]) -> list[Readable]:
            return [Readable(registry.guarded(kind), cache_ids(kind), ()) for kind in kinds]

        shared, only = readable(registry.always_on.shared), registry.scope.namespaces
        if not only:
            return cls(shared, [], None)
        return _LimitedAccess(shared, cls(readable(registry.always_on.declared_shared), [], None), only)

    def find(
        self, kind: Kind, namespace: str | None, *, at_home: bool, whole: bool = False
    ) -> Readable | None:
        """The declaration that covers a read. For a `whole` list it must have the kind's own selectors."""
        return self._remembered(kind, namespace, at_home, whole)

    def _find(self, kind: Kind, namespace: str | None, at_home: bool, whole: bool) -> Readable | None:
        def same_selectors(readable: Readable) -> bool:
            return (readable.kind.labels, readable.kind.fields) == (kind.labels, kind.fields)

        def closeness(readable: Readable) -> tuple[bool, ...]:
            same_namespaces = readable.kind.namespaces == kind.namespaces
            return same_selectors(readable), same_namespaces, not readable.is_filtered

        candidates = [
            readable
            for readable in self.readable
            if same_type(readable.kind, kind)
            and (at_home or not readable.home_only)
            and (namespace is None or readable.cache_for(namespace))
            and (not whole or not self._declarer or same_selectors(readable))
        ]
        return max(candidates, key=closeness) if len(candidates) > 1 else next(iter(candidates), None)

    def require(self, kind: Kind, namespace: str | None, *, at_home: bool, whole: bool = False) -> Readable:
        if found := self.find(kind, namespace, at_home=at_home, whole=whole):
            return found
        where = f" in namespace {namespace!r}" if namespace else ""
        if not self._declarer:
            raise UsageError(f"the shared cache of {kind}{where} is switched off: change --shared-cache")
        if not any(same_type(readable.kind, kind) for readable in self.readable):
            problem = f"has not declared {kind}: add it to reads="
        elif not self.find(kind, None, at_home=at_home):
            or_home = "use ctx.home, or " if self._spec and self._spec.fan_out else ""
            problem = f"has declared {kind} only for the home cluster: {or_home}add it to reads="
        elif not self.find(kind, namespace, at_home=at_home):
            problem = f"has not declared {kind}{where}: add that to its namespaces, or a wider Kind to reads="
        else:
            problem = f"has declared {kind} with other selectors: list that Kind, or add this one to reads="
        raise UsageError(f"{self._declarer} {problem}")

    def for_child(self, kind: Kind, namespace: str) -> Readable | None:
        """The cache of an inventory, or of a child of `Kind.ANY`. It may not be watched yet."""
        if not (caches := self.child_caches):
            return None
        is_inventory = same_type(kind, caches.inventories.kind) and namespace == caches.inventories.namespace
        cache = caches.inventories if is_inventory else caches.of(kind, namespace)
        return Readable(cache.kind, {cache.namespace: cache.id}, (FULL,))

    def names_owned(self, kind: Kind, namespace: str) -> bool:
        """Whether `owns=` covers such a child without `Kind.ANY`."""
        return any(namespace in (one.namespaces or [namespace]) for one in self._owned(kind))

    def _owned(self, kind: Kind) -> list[Kind]:
        return [one for one in (self._spec.owns if self._spec else ()) if same_type(one, kind)]

    def require_owned(self, kind: Kind, namespace: str) -> None:
        if not (self.child_caches or self.names_owned(kind, namespace)):
            where = f" in namespace {namespace}" if self._owned(kind) else ""
            raise UsageError(f"{self._declarer} gives a {kind.kind}{where} an owner: add {kind} to owns=")

    def may_change(self, kind: Kind) -> bool:
        return self.child_caches is not None or any(same_type(write.kind, kind) for write in self._writable)

    def check_write(
        self, kind: Kind, verbs: Sequence[str], subresource: str, namespace: str, name: str
    ) -> None:
        if self.child_caches and subresource in ("", "status"):
            return
        declared = [write for write in self._writable if same_type(write.kind, kind)]
        if not declared and subresource not in ("", "status"):
            raise UsageError(
                f"{self._declarer} has not declared that it uses the {subresource} of Pods: "
                f'add Write(POD, verbs=[], subresources=["{subresource}"]) to writes='
            )
        if not declared:
            raise UsageError(
                f"{self._declarer} has not declared that it changes {kind}: add it to owns= or writes="
            )
        if not any(write._allows(verbs, subresource, namespace, name) for write in declared):
            action = f"use the {subresource} of" if subresource else " and ".join(verbs)
            raise UsageError(
                f"{self._declarer} has not declared that it may {action} "
                f"{kind.kind} {f'{namespace}/{name}'.lstrip('/')}: allow that in writes="
            )


class _LimitedAccess(DeclaredAccess):
    """Parks a run that goes beyond --only-namespace. Going beyond what is `declared` stays an error.

    An operator could catch an error, and then take an object for absent or a clean-up for done.
    """

    def __init__(self, readable: Sequence[Readable], declared: DeclaredAccess, only: Sequence[str]) -> None:
        super().__init__(
            readable, declared._writable, declared._spec, declared.child_caches, handler=declared._handler
        )
        self._declared = declared
        self._only = only

    def require(self, kind: Kind, namespace: str | None, *, at_home: bool, whole: bool = False) -> Readable:
        declared = self._declared.require(kind, namespace, at_home=at_home, whole=whole)
        if not (found := self.find(kind, namespace, at_home=at_home, whole=whole)):
            raise self._parked(f"read {kind} {_place(namespace)}")
        # A list that lacks the other namespaces' objects would show them as absent.
        expected = kind.namespaces or declared.kind.namespaces or [""]
        if whole and namespace is None and not all(map(found.cache_for, expected)):
            raise self._parked(f"list {kind} in other namespaces", ": pass namespace=, or narrow the Kind")
        return found

    def check_write(
        self, kind: Kind, verbs: Sequence[str], subresource: str, namespace: str, name: str
    ) -> None:
        super().check_write(kind, verbs, subresource, namespace, name)
        if namespace not in self._only:
            action = f"use the {subresource} of" if subresource else "write"
            raise self._parked(f"{action} {kind} {_place(namespace)}")

    def _parked(self, action: str, advice: str = "") -> Parked:
        reason = f"it would {action}, which --only-namespace leaves out{advice}"
        if not self._handler:  # No change in a cluster ends this wait, so the log shows it too.
            repeats.log((self._declarer, action), logging.WARNING, "a key is parked", reason=reason)
        return Parked(reason)


def _place(namespace: str | None) -> str:
    return f"in namespace {namespace}" if namespace else "outside a namespace"
