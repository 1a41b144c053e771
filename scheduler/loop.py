"""The scheduler process: survey, decide, act, wait."""

import itertools
import time
from collections.abc import Sequence
from contextlib import suppress

import structlog

from ..api.app import App
from ..installation.outages import Outages
from ..installation.process_health import Vitals
from ..installation.startup import prepare_scheduler
from ..reconcile.reconciler import singleton_key
from ..settings import Settings
from ..store import Store
from ..store.broker.celery_app import Dispatcher
from ..store.membership.heartbeats import BEAT_INTERVAL, Presence, Service
from ..store.redis.connection import StoreUnavailable
from ..store.work_items import Job
from ..store.workqueue.queue import Survey
from . import planning

_RESYNC_STEP = 1000

log = structlog.get_logger()


def run(settings: Settings, apps: Sequence[App], vitals: Vitals) -> None:
    """Until it is told to stop. What it needs to know of controllers, it learns from the workers."""
    store = prepare_scheduler(settings, apps)
    scheduler, me, outages = Scheduler(store), Presence.here("scheduler"), Outages()
    log.info("scheduler started", id=me.id)
    next_beat = 0.0
    while not vitals.is_stopping:
        vitals.turned()
        with outages.tolerated():
            if time.monotonic() >= next_beat:
                store.processes.beat(me)
                vitals.announced()
                next_beat = time.monotonic() + BEAT_INTERVAL
            if pause := scheduler.step():
                store.queue.wait_for_news(pause)
        if outages.ongoing:
            time.sleep(planning.LONGEST_NAP)
    with suppress(StoreUnavailable):
        store.processes.leave(me)


class Scheduler:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._dispatcher = Dispatcher(store.connection)

    def step(self) -> float:
        """Act once, and return how long to wait for news."""
        queue = self._store.queue
        survey = queue.survey()
        for ticket in survey.expired:
            for job in queue.expire(ticket, error="its worker died or stopped answering"):
                log.warning("a run lost its worker", controller=job.controller, key=str(job.key))
        for change in planning.revision_changes(survey):
            if change.resync:
                self._resync(change.controller, change.resync)
            queue.record_revisions(change.controller, change.live)
        return planning.nap(survey) if self._dispatch(survey) else 0

    def _dispatch(self, survey: Survey) -> bool:
        """Whether all went as planned."""
        offers = planning.plan(survey)
        batches = self._store.queue.offer(offers, turn=survey.turn) if offers else {}
        for ticket, jobs in batches.items():
            self._dispatcher.send(ticket, jobs)
        return sum(map(len, batches.values())) == sum(offer.size for offer in offers)

    def _resync(self, controller: str, services: Sequence[Service]) -> None:
        log.info("the operator has changed: queueing every key", controller=controller)
        caches = {cache for service in services for cache in service.caches}
        for member in self._store.registry.members().values():
            for cache in caches:
                jobs = self._store.caches.routed_jobs(member.name, cache, controller)
                while some := list(itertools.islice(jobs, _RESYNC_STEP)):
                    self._store.queue.wake(some, "backlog", cause="revision")
                    self._dispatch(self._store.queue.survey())  # so that changes do not wait for the rest
            if any(one.singleton == "cluster" or (one.singleton and member.is_home) for one in services):
                job = Job(controller, singleton_key(controller, member.name))
                self._store.queue.wake([job], "backlog", cause="revision")
