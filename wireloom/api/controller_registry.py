"""All that a process's apps declare."""

from collections.abc import Iterable, Sequence
from typing import Any

from ..client.indexes import Index
from ..client.scope import Scope
from ..model.builtin_kinds import is_built_in
from ..model.errors import UsageError
from ..model.kinds import Kind, same_type
from . import terms
from .admission.handlers import HandlerSpec
from .app import App
from .cache_plan import AlwaysOn, CachePlan, Demand
from .controllers import ControllerSpec
from .namespace_limit import NamespaceLimit


class ControllerRegistry(CachePlan):
    """A process's controllers, handlers and indexes, and the caches that they need in each cluster."""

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
        self.declared_handlers = _by_identity(one for app in apps for one in app._handlers)
        self.handlers = _by_identity(limit.handlers(self.declared_handlers.values()))
        own_indexes = [index for app in apps for index in app._indexes]
        named = [index._kind for index in self.indexes]
        named += (kind for handler in self.handlers.values() for kind in (handler.kind, *handler.reads))
        for controller in self.controllers.values():
            named += filter(
                None, (controller.kind, *controller.related, *(w.kind for w in controller.writes))
            )
        super().__init__(
            Demand(
                controllers=list(self.controllers.values()),
                indexes=self.indexes,
                sensitive=[kind for kind in named if kind.sensitive],
                always_on=always_on,
                read_by_handlers=[kind for one in self.handlers.values() for kind in one.cached(own_indexes)],
                only_namespaces=self.scope.namespaces,
                children_by_namespace=self._children_by_namespace(apps),
            )
        )
        # Fingerprints are taken now, before any of the functions has run and changed what it refers to.
        for cache in self._plan(at_home=True, running=[]).values():
            _ = cache.shape

    def index_clause(self, kind: Kind | None, index: Index[Any], value: str) -> list[str]:
        """The terms that find `value`, once the query has been checked."""
        if index not in self.indexes or not isinstance(value, str):
            raise UsageError(
                "an index query takes a function with @app.index, of an app that runs, and a string"
            )
        if kind is None or not same_type(index._kind, kind):
            raise UsageError(f"that index is of {index._kind}, not of {kind}")
        return terms.index_clause(index, value)

    def _children_by_namespace(self, apps: Sequence[App]) -> list[bool]:
        if not (owning := [app for app in apps if any(one.owns_any for one in app._controllers)]):
            return []
        return [bool(self.scope.namespaces) or any(rule.namespaces for app in owning for rule in app._rules)]


def _by_identity(handlers: Iterable[HandlerSpec]) -> dict[tuple[str, str], HandlerSpec]:
    """By phase and id, in the order of their declaration."""
    found: dict[tuple[str, str], HandlerSpec] = {}
    for one in handlers:
        if found.setdefault((one.phase, one.id), one) is not one:
            raise UsageError(f"two handlers {one.phase} {one.kind.kind} as {one.name!r}: give one a name=")
    return found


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
