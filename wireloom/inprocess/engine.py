"""The real watcher, queue and runs, with the caller in place of the scheduler and Celery."""

import copy
import dataclasses
import threading
from collections.abc import Sequence
from contextlib import suppress

from ..api.app import App
from ..api.controllers import ControllerSpec
from ..fleet.connections import Connections
from ..fleet.latches import LatchKeeper
from ..installation.guard import InstallationGuard
from ..installation.startup import open_installation
from ..logs import repeats
from ..model.errors import UsageError, WireloomError
from ..reconcile.runtime import Batch, Runtime
from ..scheduler import planning
from ..settings import Settings
from ..store.errors import StoreUnavailable
from ..store.membership.heartbeats import ControllerInfo, Heartbeat
from ..store.work_items import WorkItem
from ..store.workqueue.queue import DispatchRequest, QueueSnapshot
from ..store.workqueue.tickets import Outcome
from ..watchers.context import WatcherContext
from ..watchers.watcher import Watcher
from ..workers.batch import BatchRun

_TICK = 0.02
_LARGEST_TICKET = 1000
_A_DAY = 86400.0


class Engine:
    """A watcher and a worker in this process.

    Nothing is watched until `start_watcher`, and keys run only within `step` or `run`.
    """

    def __init__(self, settings: Settings, apps: Sequence[App]) -> None:
        self.settings = settings
        self.store, self.controller_registry = open_installation(settings, apps)
        # Plans and tests take no Lease.
        InstallationGuard("watcher", settings, self.store, self.controller_registry).join()
        self.connections = Connections(settings, self.store)
        self.latches = LatchKeeper(self.connections.home, settings, self.store)
        self.runtime = Runtime(settings, self.store, self.controller_registry, self.connections, self.latches)
        self.runtime.has_timers = False
        self._me = Heartbeat.here(
            "worker", 1, dict.fromkeys(self.controller_registry.controllers, ControllerInfo(""))
        )
        self._ticker: threading.Thread | None = None
        self._stopping = threading.Event()

    def start_watcher(self) -> None:
        context = WatcherContext(self.settings, self.store, self.controller_registry, self.connections)
        watcher = Watcher(context, self.connections.check_home())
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
        self.runtime.dependencies.close()
        repeats.flush()
        with suppress(StoreUnavailable):
            self.store.heartbeats.leave(self._me)
        self.connections.close()
        self.store.connection.close()

    def controller(self, name: str) -> ControllerSpec:
        if name not in self.controller_registry.controllers:
            known = ", ".join(sorted(self.controller_registry.controllers)) or "none"
            raise UsageError(f"no controller is named {name!r}: the apps have {known}")
        return self.controller_registry.controllers[name]

    def step(self) -> list[Outcome]:
        """Run the task of its own controllers that a scheduler would send next, if any."""
        snapshot = self._survey()
        own = [one for one in snapshot.sub_queues if one.controller in self._me.controllers]
        snapshot = dataclasses.replace(snapshot, sub_queues=own)
        for ticket, work_items in self.store.queue.dispatch(
            planning.plan(snapshot), turn=snapshot.turn
        ).items():
            controller = self.controller(work_items[0].controller)
            return self._run(controller, self._claim(controller, ticket))
        return []

    def run(self, item: WorkItem, *, timed: bool = True) -> Outcome:
        """Run one work item, due or not, and no other. Untimed, it has neither a timeout nor a resync."""
        controller = copy.copy(self.controller(item.controller))
        if not timed:
            controller.timeout, controller.resync = _A_DAY, None
        self.store.queue.wake([item], "fresh", cause="asked")
        [outcome] = self._run(controller, self._claim_alone(controller, item))
        return outcome

    def take_due(self) -> list[WorkItem]:
        """Empty the queue without running anything."""
        taken: list[WorkItem] = []
        while (snapshot := self._survey()).sub_queues:
            requests = [
                DispatchRequest(one.controller, one.lane, one.cluster, _LARGEST_TICKET)
                for one in snapshot.sub_queues
            ]
            for ticket, work_items in self.store.queue.dispatch(requests, turn=snapshot.turn).items():
                self.store.tickets.settle(ticket, [Outcome(item) for item in work_items])
                taken += work_items
        return sorted(set(taken))

    def _claim_alone(self, controller: ControllerSpec, item: WorkItem) -> Batch:
        """A ticket takes the head of a sub-queue, so the items ahead are taken too, and then handed back."""
        request = DispatchRequest(controller.name, "fresh", item.key.cluster, _LARGEST_TICKET)
        ahead: dict[str, list[WorkItem]] = {}
        while not (ours := [ticket for ticket, work_items in ahead.items() if item in work_items]):
            if not (more := self.store.queue.dispatch([request], turn=self._survey().turn)):
                raise UsageError(
                    f"{item.key} cannot run: no cluster named {item.key.cluster!r} is registered"
                )
            ahead |= more
        for ticket, work_items in ahead.items():
            self.store.tickets.settle(ticket, unstarted=[other for other in work_items if other != item])
        return self._claim(controller, ours[0])

    def _survey(self) -> QueueSnapshot:
        self.store.heartbeats.beat(self._me)
        self.store.pacing.finish_sweeps()
        self.store.placements.hasten_reports()
        return self.store.queue.snapshot()

    def _claim(self, controller: ControllerSpec, ticket: str) -> Batch:
        if not (batch := self.runtime.claim(controller, ticket, self._me.id)):
            raise WireloomError("another process has taken the ticket: this Redis must not be shared")
        return batch

    def _run(self, controller: ControllerSpec, batch: Batch) -> list[Outcome]:
        run = BatchRun(self.runtime, controller, batch)
        run.run()
        return run.outcomes
