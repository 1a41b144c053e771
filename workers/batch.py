"""Running a ticket's keys. Runner threads take them in turn; the task's own thread watches over those."""

import threading
import time
from collections import deque
from collections.abc import Sequence

import structlog

from ..api.controllers import ControllerSpec
from ..installation.process_health import ProcessHealth
from ..model.errors import WireloomError
from ..reconcile.reconciler import abandon, reconcile
from ..reconcile.run import Run
from ..reconcile.runtime import Batch, Runtime
from ..store.redis.connection import StoreUnavailable
from ..store.work_items import RUN_LEASE, LastFailure, WorkItem
from ..store.workqueue.tickets import Outcome

TICK = 0.05  # A finished key waits this long at most to be settled.
SLOW_KEY = 0.25  # Once every thread's key has taken this long, the waiting keys go back to the queue.
SLOW_BATCH = 2.0  # Keys that have not started by this time go back too.
# Extra threads start only if the first is still busy after this long, which means that its keys wait on I/O.
_HEAD_START = 0.005
_BUSY_PACE = 0.001  # Keys that end faster than this are bound by CPU, and gain nothing from threads.
_RENEWAL_INTERVAL = 1.0
_TIME_TO_NOTICE = 1.0  # A run gets this long to end by itself once its calls are refused.
_TIME_TO_LEAVE = 3.0  # No key runs in this last part of a worker's grace period.

log = structlog.get_logger()


class BatchRun:
    """Runs one ticket's keys, renews its lease, and settles each key as it ends.

    Up to `threads` keys run at once, since an API server does far more for its CPU with many calls in flight.
    """

    def __init__(
        self,
        runtime: Runtime,
        controller: ControllerSpec,
        batch: Batch,
        health: ProcessHealth | None = None,
        *,
        threads: int = 1,
    ) -> None:
        self._health = health
        self._runtime = runtime
        self._controller = controller
        self._batch = batch
        # The scheduler enforces `concurrency=` by counting tasks, so such a task runs one key at a time.
        self._threads = 1 if controller.concurrency else threads
        self._began = time.monotonic()
        self._lock = threading.Lock()
        self._waiting = deque(batch.claim.assignments)
        self._running: set[Run] = set()
        self._runners: list[threading.Thread] = []
        self._ended = threading.Event()  # Set when every key has ended, or a thread has crashed.
        self._crashed = False
        self._given_up: list[Outcome] = []  # These are settled last, since their code may still run.
        self._settled = 0
        self._unstarted: list[WorkItem] = []
        self.outcomes: list[Outcome] = []

    def run(self) -> None:
        """Returns once every key is settled or handed back. Raises if the lease is lost first."""
        self._add_runner()
        if self._waiting and self._threads > 1 and not self._ended.wait(_HEAD_START):
            self._widen()
        try:
            while not self._supervise():
                self._widen()
        except WireloomError:
            self._batch.lease_end = 0
            with self._lock:
                self._waiting.clear()
            raise

    def is_stuck(self) -> bool:
        """Whether a key's code is still running, though its run is over."""
        patience = 0 if any(outcome.abandoned for outcome in self.outcomes) else _TIME_TO_NOTICE
        deadline = time.monotonic() + patience
        for runner in self._runners:
            runner.join(max(0, deadline - time.monotonic()))
        return any(runner.is_alive() for runner in self._runners)

    def _add_runner(self) -> None:
        self._runners.append(runner := threading.Thread(target=self._run_keys, name="reconcile", daemon=True))
        runner.start()

    def _widen(self) -> None:
        if time.monotonic() - self._began > len(self.outcomes) * _BUSY_PACE:
            while self._waiting and len(self._runners) < self._threads:
                self._add_runner()

    def _run_keys(self) -> None:
        try:
            while run := self._next_run():
                outcome = reconcile(run)
                with self._lock:
                    if run in self._running:  # A run that was cut short already has its outcome.
                        self._running.remove(run)
                        self.outcomes.append(outcome)
        except BaseException:
            self._crashed = True
            self._ended.set()
            raise

    def _next_run(self) -> Run | None:
        with self._lock:
            if self._health and self._health.is_stopping:
                self._hand_back()
            if self._waiting:
                run = Run(self._runtime, self._batch, self._controller, self._waiting.popleft())
                self._running.add(run)
                return run
            if not self._running:
                self._ended.set()
            return None

    def _supervise(self) -> bool:
        """Wait a moment, tell the store what has happened, and return whether that was all."""
        self._ended.wait(TICK)
        if self._crashed:
            raise WireloomError("a thread that runs the keys has crashed")
        now = time.monotonic()
        with self._lock:
            for run in list(self._running):
                if outcome := self._cut_short(run, now):
                    self._given_up.append(outcome)
                    self._running.remove(run)
                    self._hand_back()
            slow = sum(now - run.started > SLOW_KEY for run in self._running)
            if now - self._began > SLOW_BATCH or slow == self._threads:
                self._hand_back()
            if done := not (self._waiting or self._running):
                self.outcomes += self._given_up
                self._given_up = []
            news = self.outcomes[self._settled :]
        renewal_is_due = now > self._batch.lease_end - RUN_LEASE + _RENEWAL_INTERVAL
        if not (news or self._unstarted or renewal_is_due or self._batch.snapshot.has_unsent):
            return done
        pace = (now - self._began) / len(self.outcomes) if done and self.outcomes else None
        return self._settle(news, pace) and done

    def _cut_short(self, run: Run, now: float) -> Outcome | None:
        if now > run.deadline:
            return abandon(run)
        if self._health and self._health.time_left < min(_TIME_TO_LEAVE, self._health.grace * 0.75):
            run.over = True
            # Not the key's fault, so its back-off does not grow. It runs again once this process is gone.
            failures = run.assignment.last_failure.failures if run.assignment.last_failure else 0
            last_failure = LastFailure("failing", "its worker was stopped before it had finished", failures)
            log.warning("reconcile cut short", controller=self._controller.name, key=str(run.key))
            item, after = run.assignment.item, max(0, self._health.time_left)
            return Outcome(item, after=after, last_failure=last_failure, suspect=True, abandoned=True)
        return None

    def _hand_back(self) -> None:
        self._unstarted += (assignment.item for assignment in self._waiting)
        self._waiting.clear()

    def _settle(self, outcomes: Sequence[Outcome], pace: float | None) -> bool:
        asked, ticket = time.monotonic(), self._batch.claim.ticket
        tickets, rivals = self._runtime.store.tickets, list(self._runtime.controller_registry.controllers)
        unstarted = list(self._unstarted)  # a runner may add to them meanwhile
        try:
            self._batch.snapshot.write_through()
            rest = tickets.settle(ticket, outcomes, unstarted=unstarted, pace=pace, rivals=rivals)
        except StoreUnavailable:
            if time.monotonic() >= self._batch.lease_end:
                raise
            time.sleep(TICK)
            return False
        self._settled += len(outcomes)
        del self._unstarted[: len(unstarted)]
        self._batch.lease_end = asked + RUN_LEASE
        self._batch.snapshot.confirm(rest.woken, as_of=asked)
        if rest.should_make_way:
            with self._lock:
                self._hand_back()
        return True
