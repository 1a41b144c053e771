"""What every role does before it starts."""

from collections.abc import Sequence

from ..api.app import App
from ..api.catalog import Catalog
from ..settings import Settings
from ..store import Store
from ..store.processes import Role
from .shared import always_on


def prepare(role: Role, settings: Settings, apps: Sequence[App]) -> tuple[Store, Catalog]:
    catalog = Catalog(apps, always_on(settings))
    store = Store(settings.redis, settings.installation, broker=settings.broker)
    store.connection.check()
    return store, catalog
