"""All that a process's apps declare."""

from collections.abc import Iterable, Sequence

from ..client.scope import Scope
from ..model.builtin_kinds import is_built_in
from ..model.errors import UsageError
from .app import App
from .cache_plan import AlwaysOn, CachePlan, Demand
from .controllers import ControllerSpec
from .namespace_limit import NamespaceLimit


class ControllerRegistry(CachePlan):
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
        super().__init__(
            Demand(
                controllers=list(self.controllers.values()),
                indexes=self.indexes,
                sensitive=[kind for kind in named if kind.sensitive],
                always_on=always_on,
                only_namespaces=self.scope.namespaces,
                children_by_namespace=self._children_by_namespace(apps),
            )
        )
        # Fingerprints are taken now, before any of the functions has run and changed what it refers to.
        for cache in self._plan(at_home=True, running=[]).values():
            _ = cache.shape

    def _children_by_namespace(self, apps: Sequence[App]) -> list[bool]:
        if not (owning := [app for app in apps if any(one.owns_any for one in app._controllers)]):
            return []
        return [bool(self.scope.namespaces) or any(rule.namespaces for app in owning for rule in app._rules)]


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
