"""What every role does before it starts."""

from collections.abc import Sequence

from ..api.app import App
from ..api.catalog import Catalog
from ..api.scope import Scope
from ..settings import Settings
from ..store import Store
from ..store.processes import Role
from .admission import Admission
from .shared import always_on


def prepare(role: Role, settings: Settings, apps: Sequence[App]) -> tuple[Store, Catalog]:
    """Raises, before anything is written to a cluster, if the process must not run."""
    store, catalog = open_installation(settings, apps)
    if role != "scheduler" or catalog.scope.flags:  # a scheduler serves any scope that it is not given
        admission = Admission(role, settings, store, catalog)
        admission.obtain()
        admission.keep_in_background()
    return store, catalog


def open_installation(settings: Settings, apps: Sequence[App]) -> tuple[Store, Catalog]:
    catalog = Catalog(apps, always_on(settings), Scope.of(settings))
    store = Store(settings.redis, settings.installation, broker=settings.broker)
    store.connection.check()
    return store, catalog
