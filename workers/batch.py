"""Running a ticket's keys. One thread runs them in turn; the task's own thread watches over it."""

import threading
import time
from collections import deque
from collections.abc import Sequence

import structlog

from ..api.controllers import Declaration
from ..api.reconcile import abandon, reconcile
from ..api.run import Run
from ..api.runtime import Batch, Runtime
from ..fleet.vitals import Vitals
from ..model.errors import WireloomError
from ..store.connection import StoreUnavailable
from ..store.jobs import RUN_LEASE, Job, Trouble
from ..store.tickets import Outcome

TICK = 0.05  # the longest that a finished key waits to be released
SLOW_KEY = 0.25  # the keys behind one that takes this long go back to the queue
SLOW_BATCH = 2.0  # so do those that have not started by then
_RENEWAL_INTERVAL = 1.0
_TIME_TO_NOTICE = 1.0  # for a run to end by itself once its calls are refused
_TIME_TO_LEAVE = 3.0  # the end of a worker's grace period, in which no key runs

log = structlog.get_logger()


class BatchRun:
    def __init__(
        self, runtime: Runtime, controller: Declaration, batch: Batch, vitals: Vitals | None = None
    ) -> None:
        self._vitals = vitals
        self._runtime = runtime
        self._controller = controller
        self._batch = batch
        self._began = time.monotonic()
        self._lock = threading.Lock()
        self._waiting = deque(batch.claim.assignments)
        self._current: Run | None = None
        self._settled = 0
        self._unstarted: list[Job] = []
        self._runner = threading.Thread(target=self._run_keys, name="reconcile", daemon=True)
        self.outcomes: list[Outcome] = []

    def run(self) -> None:
        """Returns once every key is settled or handed back. Raises if the lease is lost first."""
        self._runner.start()
        try:
            while not self._supervise():
                pass
        except WireloomError:
            self._batch.lease_end = 0
            with self._lock:
                self._waiting.clear()
            raise

    def is_stuck(self) -> bool:
        """Whether a key's code is still running, though its run is over."""
        self._runner.join(0 if any(outcome.abandoned for outcome in self.outcomes) else _TIME_TO_NOTICE)
        return self._runner.is_alive()

    def _run_keys(self) -> None:
        while True:
            with self._lock:
                if self._vitals and self._vitals.is_stopping:
                    self._hand_back()
                if not self._waiting:
                    return
                run = self._current = Run(
                    self._runtime, self._batch, self._controller, self._waiting.popleft()
                )
            outcome = reconcile(run)
            with self._lock:
                if self._current is run:  # or it has been abandoned
                    self._current = None
                    self.outcomes.append(outcome)

    def _supervise(self) -> bool:
        """Wait a moment, tell the store what has happened, and return whether that was all."""
        self._runner.join(TICK)
        now = time.monotonic()
        with self._lock:
            if not self._runner.is_alive() and (self._current or self._waiting):
                raise WireloomError("the thread that runs the keys has crashed")
            if self._current and (outcome := self._cut_short(self._current, now)):
                self.outcomes.append(outcome)
                self._current = None
                self._hand_back()
            elif now - self._began > SLOW_BATCH or (self._current and now - self._current.started > SLOW_KEY):
                self._hand_back()
            done = not (self._waiting or self._current)
            news = self.outcomes[self._settled :]
        renewal_is_due = now > self._batch.lease_end - RUN_LEASE + _RENEWAL_INTERVAL
        if not (news or self._unstarted or renewal_is_due or self._batch.snapshot.has_unsent):
            return done
        pace = (now - self._began) / len(self.outcomes) if done and self.outcomes else None
        return self._settle(news, pace) and done

    def _cut_short(self, run: Run, now: float) -> Outcome | None:
        if now > run.deadline:
            return abandon(run)
        if self._vitals and self._vitals.time_left < min(_TIME_TO_LEAVE, self._vitals.grace * 0.75):
            run.over = True
            # Not the key's fault, so its back-off does not grow. It runs again once this process is gone.
            failures = run.assignment.trouble.failures if run.assignment.trouble else 0
            trouble = Trouble("failing", "its worker was stopped before it had finished", failures)
            log.warning("reconcile cut short", controller=self._controller.name, key=str(run.key))
            job, after = run.assignment.job, max(0, self._vitals.time_left)
            return Outcome(job, after=after, trouble=trouble, suspect=True, abandoned=True)
        return None

    def _hand_back(self) -> None:
        self._unstarted += (assignment.job for assignment in self._waiting)
        self._waiting.clear()

    def _settle(self, outcomes: Sequence[Outcome], pace: float | None) -> bool:
        asked, ticket = time.monotonic(), self._batch.claim.ticket
        tickets, rivals = self._runtime.store.tickets, list(self._runtime.catalog.controllers)
        try:
            self._batch.snapshot.write_through()
            rest = tickets.settle(ticket, outcomes, unstarted=self._unstarted, pace=pace, rivals=rivals)
        except StoreUnavailable:
            if time.monotonic() >= self._batch.lease_end:
                raise
            time.sleep(TICK)
            return False
        self._settled += len(outcomes)
        self._unstarted = []
        self._batch.lease_end = asked + RUN_LEASE
        self._batch.snapshot.confirm(rest.woken, as_of=asked)
        if rest.should_make_way:
            with self._lock:
                self._hand_back()
        return True
