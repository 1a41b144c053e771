"""The watcher process. Its main thread keeps the locks, so that a busy event loop does not lose them."""

import asyncio
import gc
import threading
import time
from asyncio import sslproto
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import replace

import structlog

from ..api.app import App
from ..installation import process_health
from ..installation.outages import Outages
from ..installation.process_health import ProcessHealth
from ..installation.rollouts.manager import RolloutManager
from ..installation.startup import prepare
from ..settings import Settings
from ..store.cache.cluster_locks import ClusterLock, Roster
from ..store.cache.outside_reads import with_unchecked_reads
from ..store.errors import StoreUnavailable
from ..store.membership.heartbeats import LIFETIME, Heartbeat, Profile, unwatched
from ..store.membership.registry import Member
from .cluster import ClusterWatch
from .context import WatcherContext
from .pacing import PacedSelector
from .revisions import Revisions
from .sharing import share

TICK = 0.25
_COMPARISON_INTERVAL = 5.0
# A watcher whose heartbeat has lapsed may have lost locks, which only a full look shows. By then one is due.
_FULL_LOOK_INTERVAL = LIFETIME / 2
_PROBES_PER_STALL = 15
_STOP_TIMEOUT = 3.0

log = structlog.get_logger()


def run(settings: Settings, apps: Sequence[App], health: ProcessHealth) -> None:
    """Until it is told to stop."""
    store, controller_registry, connections = prepare("watcher", settings, apps)
    _economise()
    context = WatcherContext(settings, store, controller_registry, connections)
    watcher = Watcher(context, connections.check_home(), Profile.here(settings))
    RolloutManager(store, connections.home, settings, watcher.id).keep_in_background()
    try:
        outages = Outages()
        health.progressed()
        while not health.is_stopping:
            watcher.probe(then=health.progressed)
            if outages.ongoing:  # During an outage the probe may wait behind calls to Redis.
                health.progressed()
            # A stuck watcher lets its locks expire, so that other watchers take its clusters.
            if not health.liveness_problem():
                with outages.tolerated():
                    watcher.tick(afresh=outages.ongoing)
                    health.announced()
            time.sleep(TICK)
    finally:
        watcher.stop()


def _economise() -> None:
    # asyncio gives each TLS connection a buffer of 256 KiB, and has no setting for it.
    sslproto.SSLProtocol.max_size = 32 << 10
    # Decoded JSON has no cycles, and by default each page of it would be searched for them many times.
    gc.freeze()
    gc.set_threshold(100_000)


class Watcher:
    """Takes its share of the clusters' locks at each `tick`, and runs a `ClusterWatch` for each."""

    def __init__(self, context: WatcherContext, home_identity: str, profile: Profile | None = None) -> None:
        self._profile = profile
        self._context = context
        self._home_identity = home_identity
        self._revisions = Revisions(context)
        self._me = Heartbeat.here("watcher", controllers=self._revisions.controllers)
        self._unwatched: list[str] = []
        self._next_comparison = self._next_full_look = self._next_probe = 0.0
        self._members: dict[str, Member] = {}
        self._registry: str | None = None
        self._settled: Roster | None = None  # The last roster that asked nothing of this watcher.
        self._watches: dict[ClusterLock, tuple[ClusterWatch, asyncio.Task[None]]] = {}
        self._probe: Future[None] | None = None
        self._loop = asyncio.SelectorEventLoop(PacedSelector())
        threading.Thread(target=self._serve, name="watches", daemon=True).start()
        log.info("watcher started", id=self._me.id)

    @property
    def id(self) -> str:
        return self._me.id

    def _serve(self) -> None:
        with closing(self._loop):
            self._loop.run_forever()

    def tick(self, *, afresh: bool = False) -> None:
        """With `afresh`, every watch resumes from Redis, which may have come back with an older state."""
        store = self._context.store
        if self._revisions.refresh():
            self._me, self._settled = replace(self._me, controllers=self._revisions.controllers), None
        store.heartbeats.beat(self._me, profile=self._profile)
        roster = self._look(afresh)
        if roster.registry != self._registry:
            store.registry.register_home(self._context.settings.cluster_name, self._home_identity)
            self._members, self._registry = store.registry.members(), roster.registry or None
        is_due = time.monotonic() >= self._next_comparison
        if roster is not self._settled or roster.tripped or afresh or is_due:
            self._take_share(roster, afresh)
        if is_due:
            self._compare_with_workers()
        if self._revisions.has_narrowed_caches and (unchecked := with_unchecked_reads(store.connection)):
            self._loop.call_soon_threadsafe(self._check_outside_reads, unchecked)

    def _look(self, afresh: bool) -> Roster:
        locks, now = self._context.store.locks, time.monotonic()
        if self._settled and not afresh and now < self._next_full_look:
            return locks.glance(self._settled)
        self._next_full_look = now + _FULL_LOOK_INTERVAL
        return locks.exchange()

    def _check_outside_reads(self, places: Iterable[tuple[str, str]]) -> None:
        watches = {lock.cluster: watch for lock, (watch, _) in self._watches.items()}
        for cache, cluster in places:
            if cluster in watches:
                watches[cluster].check_outside_reads(cache)

    def _take_share(self, roster: Roster, afresh: bool) -> None:
        take, give = share(self._me.id, self._members, roster)
        self._settled = None if take or give or not roster.registry else roster
        if take or give:
            roster = self._context.store.locks.exchange(self._me.id, take=take, give=give)
        self._loop.call_soon_threadsafe(self._follow, roster, self._members, afresh)

    def probe(self, *, then: Callable[[], None]) -> None:
        """Now and then, send a call through all that events depend on: the loop and the store's threads."""
        if (now := time.monotonic()) >= self._next_probe and (self._probe is None or self._probe.done()):
            self._next_probe = now + process_health.STALL / _PROBES_PER_STALL
            self._probe = asyncio.run_coroutine_threadsafe(self._context.in_store(then), self._loop)

    def _compare_with_workers(self) -> None:
        missing = unwatched(self._context.store.heartbeats.alive()).get(self._me.id, [])
        if missing and missing != self._unwatched:
            log.warning(
                "workers run controllers that this watcher lacks: give it every APP", controllers=missing
            )
        self._unwatched, self._next_comparison = missing, time.monotonic() + _COMPARISON_INTERVAL

    def _follow(self, roster: Roster, members: Mapping[str, Member], afresh: bool) -> None:
        mine = {one for one in roster.locks.values() if one.watcher == self._me.id and one.cluster in members}
        for lock, (_, task) in list(self._watches.items()):
            if task.done() and not task.cancelled():
                log.error("a cluster's watch broke", cluster=lock.cluster, exc_info=task.exception())
            if afresh or lock not in mine or task.done():
                task.cancel()
                del self._watches[lock]
                log.info("cluster released", cluster=lock.cluster)
        plan = self._revisions.plan
        for lock in mine:
            if lock not in self._watches:
                watch = ClusterWatch(self._context, lock, members[lock.cluster], plan)
                self._watches[lock] = watch, self._loop.create_task(watch.run())
                log.info("cluster taken", cluster=lock.cluster)
            self._watches[lock][0].update(members[lock.cluster], plan, tripped=lock.cluster in roster.tripped)

    def stop(self) -> None:
        """Leaving frees the clusters' locks at once."""
        with suppress(StoreUnavailable):
            self._context.store.heartbeats.leave(self._me)
        with suppress(TimeoutError):
            asyncio.run_coroutine_threadsafe(self._stop_watches(), self._loop).result(_STOP_TIMEOUT)
            # A test session would leak a loop for each test.
            self._loop.call_soon_threadsafe(self._loop.stop)

    async def _stop_watches(self) -> None:
        tasks = [task for _, task in self._watches.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
