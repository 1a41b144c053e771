"""A replica's contact with Redis, on a thread of its own, since no request or health check may wait."""

import math
import threading
import time
from concurrent.futures import wait
from contextlib import suppress

import structlog

from ..installation.guard import InstallationGuard
from ..installation.outages import Outages
from ..settings import Settings
from ..store.errors import StoreUnavailable
from ..store.membership.heartbeats import BEAT_INTERVAL
from .background import in_background
from .replica import Replica
from .sources import Sources

_PATIENCE_WITH_NO_WATCHER = 15.0

log = structlog.get_logger()


class Upkeep:
    """Joins the installation once Redis answers, and from then on lets the replica exchange its news."""

    def __init__(self, replica: Replica, sources: Sources, settings: Settings) -> None:
        self._replica = replica
        self._sources = sources
        self._guard = InstallationGuard("webhook", settings, sources.store, sources.registry)
        self._has_joined = False
        self._complain_at = time.monotonic() + _PATIENCE_WITH_NO_WATCHER
        self._stopping = threading.Event()
        self.has_tried_redis = False
        self._ended = in_background(self._keep_up, name="upkeep")

    def raise_if_refused(self) -> None:
        """As when the installation has another home cluster or another scope."""
        if self._ended.done():
            self._ended.result()

    def stop(self, *, within: float) -> None:
        """Tell the other replicas that this one has left."""
        self._stopping.set()
        wait([self._ended], within)

    def _keep_up(self) -> None:
        outages = Outages()
        while not self._stopping.is_set():
            with outages.tolerated():
                if not self._has_joined:
                    self._join()
                self._replica.exchange()
                self._look_for_watcher()
            self.has_tried_redis = True
            self._stopping.wait(BEAT_INTERVAL)
        with suppress(StoreUnavailable):
            self._replica.leave()

    def _join(self) -> None:
        self._sources.store.connection.check()
        self._guard.obtain(self._sources.connections.home.access)
        self._guard.keep_in_background()
        self._has_joined = True

    def _look_for_watcher(self) -> None:
        if self._sources.home in self._sources.directory.listing.watched:
            self._complain_at = time.monotonic() + _PATIENCE_WITH_NO_WATCHER
        elif time.monotonic() > self._complain_at:
            log.warning("no watcher runs, so no cluster is registered and every read is live")
            self._complain_at = math.inf
