"""What the three roles have in common: starting, stopping, and waiting for Redis."""

import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import structlog

from ..api.app import App
from ..api.catalog import Catalog
from ..settings import Settings
from ..store import Store
from ..store.connection import StoreUnavailable
from .shared import always_on

log = structlog.get_logger()


def prepare(settings: Settings, apps: Sequence[App]) -> tuple[Store, Catalog]:
    catalog = Catalog(apps, always_on(settings))
    store = Store(settings.redis, settings.installation)
    store.connection.check()
    return store, catalog


def stop_on_signals() -> threading.Event:
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        # From another thread, since the handler may interrupt this one while it holds the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stopping.set).start())
    return stopping


class Outages:
    """Lets a loop carry on while Redis is away, and logs each outage once."""

    def __init__(self) -> None:
        self.ongoing = False

    @contextmanager
    def tolerated(self) -> Iterator[None]:
        try:
            yield
        except StoreUnavailable as error:
            if not self.ongoing:
                log.warning("waiting for Redis", error=str(error))
            self.ongoing = True
        else:
            if self.ongoing:
                log.info("Redis answers again")
            self.ongoing = False
