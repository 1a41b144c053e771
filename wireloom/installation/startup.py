"""What every role does before it starts."""

from collections.abc import Sequence

from ..api.app import App
from ..api.controller_registry import ControllerRegistry
from ..client.scope import Scope
from ..fleet.connections import Connections
from ..fleet.shared_caches import always_on
from ..settings import Settings
from ..store import Store
from ..store.membership.heartbeats import Role
from .guard import InstallationGuard


def prepare(
    role: Role, settings: Settings, apps: Sequence[App]
) -> tuple[Store, ControllerRegistry, Connections]:
    """For a watcher or a worker. Raises, before anything is written to a cluster, if it must not run."""
    store, controller_registry = open_installation(settings, apps)
    connections = Connections(settings)
    guard = InstallationGuard(role, settings, store, controller_registry)
    guard.obtain(connections.home.access)
    guard.keep_in_background()
    return store, controller_registry, connections


def prepare_scheduler(settings: Settings, apps: Sequence[App]) -> Store:
    """A scheduler needs no cluster, and serves any scope that it is not given."""
    store, controller_registry = open_installation(settings, apps)
    if controller_registry.scope.flags:
        guard = InstallationGuard("scheduler", settings, store, controller_registry)
        guard.join()
        guard.keep_in_background()
    return store


def open_installation(settings: Settings, apps: Sequence[App]) -> tuple[Store, ControllerRegistry]:
    controller_registry = ControllerRegistry(apps, always_on(settings), Scope.of(settings))
    store = Store(settings.redis, settings.installation, broker=settings.broker)
    store.connection.check()
    return store, controller_registry
