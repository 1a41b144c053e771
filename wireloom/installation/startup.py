"""What every role does before it starts."""

from collections.abc import Sequence

from ..api.app import App
from ..api.controller_registry import Catalog
from ..client.scope import Scope
from ..fleet.connections import Connections
from ..fleet.shared_caches import always_on
from ..settings import Settings
from ..store import Store
from ..store.membership.heartbeats import Role
from .guard import Admission


def prepare(role: Role, settings: Settings, apps: Sequence[App]) -> tuple[Store, Catalog, Connections]:
    """For a watcher or a worker. Raises, before anything is written to a cluster, if it must not run."""
    store, catalog = open_installation(settings, apps)
    connections = Connections(settings)
    admission = Admission(role, settings, store, catalog)
    admission.obtain(connections.home.access)
    admission.keep_in_background()
    return store, catalog, connections


def prepare_scheduler(settings: Settings, apps: Sequence[App]) -> Store:
    """A scheduler needs no cluster, and serves any scope that it is not given."""
    store, catalog = open_installation(settings, apps)
    if catalog.scope.flags:
        admission = Admission("scheduler", settings, store, catalog)
        admission.join()
        admission.keep_in_background()
    return store


def open_installation(settings: Settings, apps: Sequence[App]) -> tuple[Store, Catalog]:
    catalog = Catalog(apps, always_on(settings), Scope.of(settings))
    store = Store(settings.redis, settings.installation, broker=settings.broker)
    store.connection.check()
    return store, catalog
