"""Running a ticket's keys. Runner threads take them in turn; the task's own thread watches over those."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import structlog

from ..api.controllers import ControllerSpec
from ..installation.process_health import ProcessHealth
from ..logs import repeats
from ..model.errors import WireloomError
from ..reconcile.failure_log import WORKER_STOPPED
from ..reconcile.reconciler import abandon, memo_so_far, reconcile
from ..reconcile.run import Run
from ..reconcile.runtime import Batch, Runtime
from ..store.errors import StoreUnavailable
from ..store.work_items import RUN_LEASE, LastFailure, WorkItem
from ..store.workqueue.allowances import Allowance
from ..store.workqueue.tickets import Outcome
from . import subprocesses
from .cpu_watch import CpuWatch
from .messages import Progress, results_of

TICK = 0.05  # A finished key waits this long at most to be settled.
SLOW_KEY = 0.25  # Once every thread's key has taken this long, the waiting keys go back to the queue.
SLOW_BATCH = 2.0  # Keys that have not started by this time go back too.
# Extra threads start only if the first is still busy after this long, which means that its keys wait on I/O.
_HEAD_START = 0.005
_BUSY_PACE = 0.001  # Keys that end faster than this are bound by CPU, and gain nothing from threads.
_LONG_WAIT = 0.09  # A batch whose keys have all started, and still wait after this long, needs no slot.
_SHORT_WAIT = 0.003  # The same while many clusters wait, since each needs a batch and so a slot of its own.
_RENEWAL_INTERVAL = 1.0  # In a worker, the main process renews the lease before this is due.
_TIME_TO_LEAVE = 3.0

log = structlog.get_logger()


class _GivenUp(NamedTuple):
    """A run that is over, but whose thread or subprocesses may not be."""

    outcome: Outcome
    runner: threading.Thread | None
    since: float


def time_to_leave(health: ProcessHealth, *, extra: float = 0) -> float:
    """No key runs in this last part of a worker's grace period."""
    return min(_TIME_TO_LEAVE + extra, health.grace * 0.75)


def time_until_killed(health: ProcessHealth) -> float:
    """How long a stopping worker still lets the processes of its pool live."""
    return health.time_left - time_to_leave(health) / 2


class BatchRun:
    """Runs one ticket's keys, and settles each key as it ends.

    Up to `threads` keys run at once, since an API server does far more for its CPU with many calls in flight.
    In a process of the pool, `report` tells the main process how the batch stands. A run that is given up
    then keeps its key until its thread and subprocesses have ended, or the main process has ended them.
    """

    time_to_notice = 0.2  # A run gets this long to end by itself once its calls are refused.

    def __init__(
        self,
        runtime: Runtime,
        controller: ControllerSpec,
        batch: Batch,
        health: ProcessHealth | None = None,
        *,
        threads: int = 1,
        report: Callable[[Progress], None] | None = None,
    ) -> None:
        self._health = health
        self._runtime = runtime
        self._controller = controller
        self._batch = batch
        # The scheduler enforces `concurrency=` by counting tasks, so such a task runs one key at a time.
        self._threads = 1 if controller.concurrency else threads
        self._report = report
        self._progress = Progress(threads)
        self._began = time.monotonic()
        self._is_crowded = Allowance.of(batch.claim.ticket).crowded
        self._long_wait = _SHORT_WAIT if self._is_crowded else _LONG_WAIT
        self._lock = threading.Lock()
        self._waiting = deque(batch.claim.assignments)
        self._running: dict[Run, threading.Thread | None] = {}
        self._runners = 0
        self._cpu = CpuWatch()
        self._ended = threading.Event()  # Set when every key has ended, or a thread has crashed.
        self._crashed = False
        self._given_up: dict[Run, _GivenUp] = {}
        self._settled = 0
        self._failing_since: float | None = None  # of the calls to settle
        self._unstarted: list[WorkItem] = []
        self.outcomes: list[Outcome] = []

    def keep_only(self, share: float) -> None:
        """Hand back the last keys at once, which would be slow on fewer threads than were meant for them."""
        for _ in range(len(self._waiting) - max(self._threads, math.ceil(len(self._waiting) * share))):
            self._unstarted.append(self._waiting.pop().item)

    def run(self) -> None:
        """Returns once every key is settled or handed back. Raises if the lease is lost first."""
        self._add_runner()
        if self._waiting and self._threads > 1 and not self._ended.wait(_HEAD_START):
            self._cpu.look(len(self.outcomes))
            self._widen()
        try:
            while not self._supervise():
                self._widen()
        except WireloomError:
            self._batch.lease_end = 0
            with self._lock:
                self._waiting.clear()
                for run in self._running:
                    run.cut_short()
            raise

    def _add_runner(self) -> None:
        self._runners += 1
        self._start_runner()

    def _start_runner(self) -> None:
        threading.Thread(target=self._run_keys, name=subprocesses.RUNNER, daemon=True).start()

    def _widen(self) -> None:
        is_quick = time.monotonic() - self._began <= len(self.outcomes) * _BUSY_PACE
        if not (is_quick or self._cpu.is_computing):
            for _ in range(min(len(self._waiting), self._threads - self._runners)):
                self._add_runner()

    def _run_keys(self) -> None:
        self._cpu.add_this_thread()
        with self._noting_crash():
            while run := self._next_run(runner := threading.current_thread()):
                self._finish(run, reconcile(run), runner)

    @contextmanager
    def _noting_crash(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self._crashed = True
            self._ended.set()
            raise

    def _next_run(self, runner: threading.Thread | None) -> Run | None:
        with self._lock:
            # A key that holds the GIL keeps the task's own thread from seeing that the batch is slow.
            is_slow = self.outcomes and time.monotonic() - self._began > SLOW_BATCH
            if is_slow or (self._health and self._health.is_stopping):
                self._hand_back()
            if self._waiting:
                run = Run(self._runtime, self._batch, self._controller, self._waiting.popleft())
                self._running[run] = runner
                self._batch.clock.deadline, self._batch.clock.has_begun = run.deadline, True
                return run
            if not (self._running or self._given_up):
                self._ended.set()
            return None

    def _is_late(self, run: Run) -> bool:
        return time.monotonic() > run.deadline or run in self._given_up

    def _finish(self, run: Run, outcome: Outcome, runner: threading.Thread | None) -> None:
        has_left_something = (
            self._report
            and self._is_late(run)
            and not subprocesses.end_subprocesses(run.activity or runner, run.started)
        )
        with self._lock:
            if run in self._running:
                del self._running[run]
            elif run in self._given_up:  # A run that was cut short already has its outcome.
                outcome = self._given_up.pop(run).outcome
            else:
                return
            if has_left_something:
                self._given_up[run] = _GivenUp(outcome, runner, since=0)
                self._hand_back()  # Otherwise the next key's subprocesses would count as this run's.
            else:
                self.outcomes.append(outcome)

    def _tick(self) -> float:
        return TICK

    def _supervise(self) -> bool:
        """Wait a moment, tell the store what has happened, and return whether that was all."""
        until_long = self._began + self._long_wait - time.monotonic()
        self._ended.wait(until_long if 0 < until_long <= _SHORT_WAIT else self._tick())
        if self._crashed:
            raise WireloomError("a thread that runs the keys has crashed")
        now = time.monotonic()
        with self._lock:
            for run in list(self._running):
                if outcome := self._cut_short(run, now):
                    self._given_up[run] = _GivenUp(outcome, self._running.pop(run), now)
                    self._hand_back()
            slow = sum(now - run.started > SLOW_KEY for run in self._running)
            if now - self._began > SLOW_BATCH or slow == self._runners:
                self._hand_back()
            if not (self._report or self._waiting or self._running):  # Nothing here can end their threads.
                self.outcomes += (one.outcome for one in self._given_up.values())
                self._given_up.clear()
            if done := not (self._waiting or self._running or self._given_up):
                self._batch.clock.deadline = 0
            news, given_up = self.outcomes[self._settled :], dict(self._given_up)
        if self._report and not done:
            self._cpu.look(len(self.outcomes))
            for run, one in given_up.items():
                subprocesses.kill_subprocesses(run.activity or one.runner, run.started)
        renewal_is_due = now > self._batch.lease_end - RUN_LEASE + _RENEWAL_INTERVAL
        if news or self._unstarted or renewal_is_due or self._batch.snapshot.has_unsent:
            pace = (now - self._began) / len(self.outcomes) if done and self.outcomes else None
            done = self._settle(news, pace) and done
        if self._report and not done and (progress := self._progress_at(now)) != self._progress:
            self._progress = progress
            if progress.is_only_stuck:  # The main process may now kill this one.
                repeats.flush()
            self._report(progress)
        return done

    def _progress_at(self, now: float) -> Progress:
        with self._lock:
            if self._waiting or not (threads := len(self._running) + len(self._given_up)):
                return self._progress
            stuck = [one.outcome for one in self._given_up.values() if now - one.since > self.time_to_notice]
            if self._batch.snapshot.has_unsent:  # An outcome vouches that the caches have its run's replies.
                stuck = [outcome._replace(memo=None) for outcome in stuck]
            is_settled = self._settled == len(self.outcomes) and not self._unstarted
            is_idle = not self._running or (
                now - self._began >= self._long_wait and not self._cpu.is_computing
            )
            results = results_of([*self.outcomes, *stuck]) if stuck else None
        # In a crowd the slot is given back too early to be sure, so a batch that computes takes it again.
        is_waiting = is_idle or (self._progress.is_waiting and not self._is_crowded)
        return Progress(threads, is_waiting, stuck, is_settled and len(stuck) == threads, results)

    def _cut_short(self, run: Run, now: float) -> Outcome | None:
        if now > run.deadline:
            return abandon(run)
        extra = self._runtime.dependencies.time_to_close
        if self._health and self._health.time_left < time_to_leave(self._health, extra=extra):
            run.cut_short()
            # Not the key's fault, so its back-off does not grow.
            failures = run.assignment.last_failure.failures if run.assignment.last_failure else 0
            last_failure = LastFailure("failing", WORKER_STOPPED, failures)
            log.warning("reconcile cut short", controller=self._controller.name, key=str(run.key))
            item, memo = run.assignment.item, memo_so_far(run, last_failure)
            return Outcome(item, after=0, last_failure=last_failure, suspect=True, abandoned=True, memo=memo)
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
            # The main process may be able to renew a lease that this one can never settle.
            self._failing_since = self._failing_since or asked
            is_hopeless = not self._batch.clock.deadline and asked > self._failing_since + RUN_LEASE
            if is_hopeless or time.monotonic() >= self._batch.lease_end:
                raise
            time.sleep(TICK)
            return False
        self._failing_since = None
        self._settled += len(outcomes)
        del self._unstarted[: len(unstarted)]
        self._batch.lease_end = asked + RUN_LEASE
        self._batch.snapshot.confirm(rest.woken, as_of=asked)
        if rest.should_make_way:
            with self._lock:
                self._hand_back()
        return True
