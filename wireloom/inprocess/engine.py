"""The real watcher, queue and runs, with the caller in place of the scheduler and Celery."""

import copy
import threading
from collections.abc import Sequence
from contextlib import suppress

from ..api.app import App
from ..api.controllers import Declaration
from ..fleet.connections import Connections
from ..installation.guard import Admission
from ..installation.startup import open_installation
from ..model.errors import UsageError, WireloomError
from ..reconcile.runtime import Batch, Runtime
from ..scheduler import planning
from ..settings import Settings
from ..store.membership.heartbeats import Presence, Service
from ..store.redis.connection import StoreUnavailable
from ..store.work_items import Job
from ..store.workqueue.queue import Offer, Survey
from ..store.workqueue.tickets import Outcome
from ..watchers.context import Surroundings
from ..watchers.watcher import Watcher
from ..workers.batch import BatchRun

_TICK = 0.02
_LARGEST_TICKET = 1000
_A_DAY = 86400.0


class Engine:
    """Nothing is watched until `start_watcher`, and no key runs but within `step` or `run`."""

    def __init__(self, settings: Settings, apps: Sequence[App]) -> None:
        self.settings = settings
        self.store, self.catalog = open_installation(settings, apps)
        Admission("watcher", settings, self.store, self.catalog).join()  # plans and tests hold no Lease
        self.connections = Connections(settings)
        self.runtime = Runtime(
            self.store,
            self.catalog,
            self.connections,
            installation=settings.installation,
            home=settings.cluster_name,
            removal_grace=settings.removal_grace,
        )
        self._me = Presence.here("worker", 1, dict.fromkeys(self.catalog.controllers, Service("")))
        self._ticker: threading.Thread | None = None
        self._stopping = threading.Event()

    def start_watcher(self) -> None:
        around = Surroundings(self.settings, self.store, self.catalog, self.connections)
        watcher = Watcher(around, self.connections.check_home())
        self._stopping.clear()
        self._ticker = threading.Thread(target=self._keep_ticking, args=[watcher], name="ticker", daemon=True)
        self._ticker.start()

    def _keep_ticking(self, watcher: Watcher) -> None:
        while not self._stopping.wait(_TICK):
            with suppress(StoreUnavailable):
                watcher.tick()
        watcher.stop()

    def stop_watcher(self) -> None:
        """From here on the caches lag, and learn only what is written through."""
        if self._ticker:
            self._stopping.set()
            self._ticker.join()
            self._ticker = None

    def close(self) -> None:
        self.stop_watcher()
        with suppress(StoreUnavailable):
            self.store.processes.leave(self._me)
        self.connections.home.close()
        self.store.connection.close()

    def controller(self, name: str) -> Declaration:
        if name not in self.catalog.controllers:
            known = ", ".join(sorted(self.catalog.controllers)) or "none"
            raise UsageError(f"no controller is named {name!r}: the apps have {known}")
        return self.catalog.controllers[name]

    def step(self) -> list[Outcome]:
        """Run the task that a scheduler would send next, if any."""
        survey = self._survey()
        for ticket, jobs in self.store.queue.offer(planning.plan(survey), turn=survey.turn).items():
            controller = self.controller(jobs[0].controller)
            return self._run(controller, self._claim(controller, ticket))
        return []

    def run(self, job: Job, *, timed: bool = True) -> Outcome:
        """Run one job, due or not, and no other. Untimed, it has neither a timeout nor a resync."""
        controller = copy.copy(self.controller(job.controller))
        if not timed:
            controller.timeout, controller.resync = _A_DAY, None
        self.store.queue.wake([job], "fresh", cause="asked")
        [outcome] = self._run(controller, self._claim_alone(controller, job))
        return outcome

    def take_due(self) -> list[Job]:
        """Empty the queue without running anything."""
        taken: list[Job] = []
        while (survey := self._survey()).lines:
            offers = [Offer(one.controller, one.lane, one.cluster, _LARGEST_TICKET) for one in survey.lines]
            for ticket, jobs in self.store.queue.offer(offers, turn=survey.turn).items():
                self.store.tickets.settle(ticket, [Outcome(job) for job in jobs])
                taken += jobs
        return sorted(set(taken))

    def _claim_alone(self, controller: Declaration, job: Job) -> Batch:
        """A ticket takes the head of a line, so those ahead of the job are held until it has come up."""
        offer = Offer(controller.name, "fresh", job.key.cluster, _LARGEST_TICKET)
        held: dict[str, list[Job]] = {}
        while not (ours := [ticket for ticket, jobs in held.items() if job in jobs]):
            if not (more := self.store.queue.offer([offer], turn=self._survey().turn)):
                raise UsageError(f"{job.key} cannot run: no cluster named {job.key.cluster!r} is registered")
            held |= more
        for ticket, jobs in held.items():
            self.store.tickets.settle(ticket, unstarted=[other for other in jobs if other != job])
        return self._claim(controller, ours[0])

    def _survey(self) -> Survey:
        self.store.processes.beat(self._me)
        return self.store.queue.survey()

    def _claim(self, controller: Declaration, ticket: str) -> Batch:
        if not (batch := self.runtime.claim(controller, ticket, self._me.id)):
            raise WireloomError("another process has taken the ticket: this Redis must not be shared")
        return batch

    def _run(self, controller: Declaration, batch: Batch) -> list[Outcome]:
        run = BatchRun(self.runtime, controller, batch)
        run.run()
        return run.outcomes
