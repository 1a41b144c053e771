"""The scheduler process: take a snapshot of the queue, plan, dispatch, and wait."""

import itertools
import time
from collections.abc import Sequence
from contextlib import suppress

import structlog

from ..api.app import App
from ..installation.outages import Outages
from ..installation.process_health import ProcessHealth
from ..installation.resync import work_items_of
from ..installation.startup import prepare_scheduler
from ..settings import Settings
from ..store import Store
from ..store.broker.tasks import Dispatcher
from ..store.errors import StoreUnavailable
from ..store.membership.heartbeats import BEAT_INTERVAL, ControllerInfo, Heartbeat, Profile
from ..store.workqueue.queue import LONGEST_POLL_INTERVAL, QueueSnapshot
from . import planning
from .hot_loops import slowing_hot_loops

_RESYNC_STEP = 1000
_REST_IN_CROWD = 0.005

log = structlog.get_logger()


def run(settings: Settings, apps: Sequence[App], health: ProcessHealth) -> None:
    """Until it is told to stop. What it needs to know of controllers, it learns from the workers."""
    store = prepare_scheduler(settings, apps)
    with slowing_hot_loops(store):
        _keep_scheduling(store, Profile.here(settings), health)


def _keep_scheduling(store: Store, profile: Profile, health: ProcessHealth) -> None:
    scheduler = Scheduler(store, makes_offers=store.offers.are_possible)
    me, outages = Heartbeat.here("scheduler"), Outages()
    log.info("scheduler started", id=me.id)
    next_beat = 0.0
    while not health.is_stopping:
        health.progressed()
        with outages.tolerated():
            if time.monotonic() >= next_beat:
                store.heartbeats.beat(me, profile=profile)
                health.announced()
                next_beat = time.monotonic() + BEAT_INTERVAL
            if pause := scheduler.step():
                store.queue.wait_for_news(pause)
        if outages.ongoing:
            time.sleep(LONGEST_POLL_INTERVAL)
    with suppress(StoreUnavailable):
        store.heartbeats.leave(me)


class Scheduler:
    """Takes back expired tickets, queues the keys of changed controllers, and sends Celery tasks."""

    def __init__(self, store: Store, *, makes_offers: bool = False) -> None:
        self._store = store
        self._makes_offers = makes_offers
        self._dispatcher = Dispatcher(store.connection)

    def step(self) -> float:
        """Act once, and return how long to wait for news."""
        queue = self._store.queue
        snapshot = queue.snapshot(for_offer=self._makes_offers)
        for ticket in snapshot.expired:
            for item in queue.expire(ticket, error="its worker died or stopped answering"):
                log.warning("a run lost its worker", controller=item.controller, key=str(item.key))
        for change in planning.revision_changes(snapshot):
            if change.resync:
                self._resync(change.controller, change.resync)
            queue.record_revisions(change.controller, change.live)
        is_as_planned = self._dispatch(snapshot)
        if self._makes_offers and not snapshot.sub_queues:
            self._store.offers.make(planning.offer(snapshot))
        if planning.is_crowded(snapshot):  # Each batch that ends would otherwise cost two snapshots.
            time.sleep(_REST_IN_CROWD)
        return planning.poll_interval(snapshot) if is_as_planned else 0

    def _dispatch(self, snapshot: QueueSnapshot) -> bool:
        """Whether all went as planned."""
        requests = planning.plan(snapshot)
        batches = self._store.queue.dispatch(requests, turn=snapshot.turn) if requests else {}
        for ticket, work_items in batches.items():
            self._dispatcher.send(ticket, work_items)
        return sum(map(len, batches.values())) == sum(request.size for request in requests)

    def _resync(self, controller: str, infos: Sequence[ControllerInfo]) -> None:
        log.info("the operator has changed: queueing every key", controller=controller)
        work_items = work_items_of(self._store, controller, infos, self._store.registry.members().values())
        while some := list(itertools.islice(work_items, _RESYNC_STEP)):
            self._store.queue.wake(some, "backlog", cause="revision")
            self._dispatch(self._store.queue.snapshot())  # Changes must not wait for it.
