"""A worker's processes: which of them runs a task, and when one is started or ended.

Each runs many tasks, so a key that waits takes a thread and no more. A process is passed over while a key
holds its GIL, while it has a stuck run, or while it isolates a key, and a spare one is started in its place.
Async keys also pass over one whose event loop is blocked.
"""

import os
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from multiprocessing.connection import wait

import structlog

from ..reconcile.runtime import BatchClock
from ..settings import Settings
from ..store.broker.run_results import HANDED_BACK, interrupted
from ..store.workqueue.allowances import Allowance
from ..store.workqueue.queue import DISPATCH_LEASE
from .batch import time_until_killed
from .executor import MOST_TASKS, Worker
from .leases import Leases
from .messages import Done, LeaseLost, LoopBlocked, Progress, Ready, Report
from .process import FROZEN, PoolProcess, Task

_BUSY_TICK = 0.05
_IDLE_TICK = 0.5
_FIRST_SIZE = 2  # While a key holds the GIL in one process, the other is ready for the next task.
_FEWEST_SPARES = 4
_SPARE_LIFETIME = 10.0  # A spare process that has been idle for this long is ended.
_RETRY_PAUSE = 3.0  # after a process has failed to start
_LONGEST_IMPORT = 120.0
_WAIT_FOR_SPARE = 0.5  # A task that has waited this long goes to a process that has a stuck run.
_LONG_IN_SLOT = 0.15  # A task that has kept its slot for this long is taken to compute.
_TIME_TO_NOTICE = 1.0  # A frozen process is killed this long after the last of its runs has timed out.
_BACKSTOP = 10.0  # It is killed this long after the first, though the GIL may be held by another.
_MOST_ISOLATED_ALONE = 64  # More keys of a process that has died are first isolated in groups.
_ISOLATED_GROUPS = 8

log = structlog.get_logger()


class Pool:
    """Runs tasks in forked processes. One thread watches over those, and another renews their leases."""

    def __init__(self, worker: Worker, is_async: Mapping[str, bool]) -> None:
        """`is_async` is by controller."""
        settings = worker.settings
        self._worker = worker
        self._health = worker.health
        self._slots, self._threads = settings.concurrency, settings.threads
        self._is_async = is_async
        self._widths = {False: settings.threads, True: settings.coroutines}  # for each slot, by `is_async`
        self._blocked: set[PoolProcess] = set()
        self._is_prefork = settings.pool == "prefork"
        self._most_tasks = 1 if self._is_prefork and self._threads == 1 else MOST_TASKS
        self._size, self._largest_size = _sizes(settings)
        self._spares = max(_FEWEST_SPARES, self._slots if self._is_prefork else 1)
        self._lock = threading.RLock()
        self._processes: list[PoolProcess] = []
        self._pending: list[Task] = []
        self._next_start = 0.0
        self._is_closing = False
        self._leases = Leases(worker.store, worker.id, self._tasks, self._lose)
        self._supervisor = threading.Thread(target=_vital, args=[self._supervise], name="pool", daemon=True)
        self._renewer = threading.Thread(target=_vital, args=[self._leases.serve], name="leases", daemon=True)
        self._bell, self._ringer = os.pipe()
        self.on_room: Callable[[], object] = lambda: None  # called when `has_room` may have become true
        self.on_ready: Callable[[], object] = lambda: None  # called when a process can take its first task

    def start(self) -> None:
        self._resize(time.monotonic())  # A fork from another thread could inherit one of Celery's imports.
        self._supervisor.start()
        self._renewer.start()

    def stop(self) -> None:
        """Returns once every task has ended or been handed back, and every process is gone."""
        if self._supervisor.is_alive():
            self._is_closing = True
            os.write(self._ringer, b".")
            self._supervisor.join()
            self._leases.close()
            self._renewer.join()

    @property
    def pids(self) -> list[int]:
        with self._lock:
            return [process.pid for process in self._processes if process.is_ready]

    def has_room(self) -> bool:
        """Whether a slot and a thread or coroutine are free. If not, another worker should take a task."""
        tasks = [task for task in self._tasks() if not task.allowance.reserve]
        in_slots = sum(not task.progress.is_waiting for task in tasks)
        has_thread = any(self._free_threads(is_async) > 0 for is_async in set(self._is_async.values()))
        return in_slots < self._slots and has_thread

    def submit(self, ticket: str, controller: str, cluster: str, on_done: Callable[[Done], None]) -> int:
        """Returns the id of the process that has the task, or 0 if it must wait for one."""
        allowance = Allowance.of(ticket)
        with self._lock:
            if any(task.ticket == ticket for task in self._tasks()):
                on_done(Done(ticket))
                return 0
            width = self._widths[is_async := self._is_async[controller]]
            threads = max(1, min(allowance.threads or width, width, self._free_threads(is_async)))
            task = Task(ticket, controller, cluster, allowance, Progress(threads), on_done)
            if process := self._process_for(task, task.received):
                if all(_load_of(one)[0] for one in self._processes):
                    self._size = min(self._size + 1, self._largest_size)
                process.start(task)
                return process.pid
            self._pending.append(task)
            if allowance.isolated:  # It may wait long for a process, and must not keep a slot meanwhile.
                self._note(task, Progress(threads, is_waiting=True))
        os.write(self._ringer, b".")
        return 0

    def kill(self, pid: int) -> None:
        with self._lock:
            for process in self._processes:
                if process.pid == pid:
                    process.kill("its task was terminated through Celery", is_at_fault=False)

    def _tasks(self) -> list[Task]:
        with self._lock:
            return [*self._pending, *(task for one in self._processes for task in one.tasks.values())]

    def _free_threads(self, is_async: bool) -> int:
        """For async controllers, the free coroutines."""
        alike = (task for task in self._tasks() if self._is_async[task.controller] == is_async)
        used = sum(task.progress.threads for task in alike if not task.allowance.reserve)
        return self._slots * self._widths[is_async] - used

    def _process_for(self, task: Task, now: float) -> PoolProcess | None:
        usable = [one for one in self._processes if one.is_ready and self._takes_tasks(one, now)]
        if self._is_async[task.controller]:
            usable = [one for one in usable if one not in self._blocked]
        sound = [one for one in usable if not one.has_stuck_run]
        if task.allowance.isolated:
            leaves_another = len(sound) > 1 or now < self._next_start
            idle = (one for one in sound if not one.tasks and leaves_another and self._may_isolate())
            return next(idle, None)
        if not sound and usable and now - task.received > _WAIT_FOR_SPARE:
            return usable[-1]  # Always the youngest, so that the others come to an end.
        # A first call from another process takes the credentials, two handshakes and discovery.
        connected = [one for one in sound if task.cluster in one.clusters and not _computes(one, now)]
        return min(connected if connected and task.allowance.crowded else sound, key=_load_of, default=None)

    def _takes_tasks(self, process: PoolProcess, now: float) -> bool:
        is_full = len(process.tasks) >= self._most_tasks
        return not (is_full or process.is_isolating or process.frozen_for(now) > FROZEN)

    def _may_isolate(self) -> bool:
        return sum(process.is_isolating for process in self._processes) < self._spares

    def _supervise(self) -> None:
        while self._processes or not self._is_closing:
            with self._lock:
                now = time.monotonic()
                self._place_pending(now)
                for process in self._processes:
                    self._check(process, now)
                self._resize(now)
                pipes = {one.pipe: one for one in self._processes if not one.pipe.closed}
                lifelines = {one.lifeline: one for one in self._processes}
                tick = _BUSY_TICK if self._tasks() or self._is_closing else _IDLE_TICK
            ready = wait([self._bell, *pipes, *lifelines], tick)
            with self._lock:
                if self._bell in ready:
                    os.read(self._bell, 4096)
                for pipe in pipes.keys() & ready:
                    self._receive(pipes[pipe])
                for lifeline in lifelines.keys() & ready:
                    self._bury(lifelines[lifeline])

    def _place_pending(self, now: float) -> None:
        for task in list(self._pending):
            if self._is_closing or now - task.received > DISPATCH_LEASE:
                self._leases.withdraw(task)
                task.on_done(Done(task.ticket))
            elif process := self._process_for(task, now):
                process.start(task)
            else:
                continue
            self._pending.remove(task)

    def _check(self, process: PoolProcess, now: float) -> None:
        """End a process that must not go on."""
        if process.is_ready:
            process.postpone_kill(now)
        elif now - process.born > _LONGEST_IMPORT and not process.is_ending:
            log.error(f"a process of the pool has not imported the APPs within {_LONGEST_IMPORT:g} s")
            process.kill("it did not start", is_at_fault=False)
        tasks = process.tasks.values()
        if tasks and all(task.progress.is_only_stuck for task in tasks):
            process.kill("its runs were over", is_at_fault=False)
        elif time_until_killed(self._health) < 0:
            process.kill("its worker was stopped before it had finished", is_at_fault=False)
        elif (frozen_for := process.frozen_for(now)) > FROZEN:
            for task in tasks:
                if not (task.clock.lease_end or task.is_withdrawn):  # Another process can run it sooner.
                    task.is_withdrawn = True
                    self._leases.withdraw(task)
            running = [task for task in tasks if task.is_running]
            overdue = {task: min(frozen_for, now - task.clock.deadline) for task in running}
            if min(overdue.values(), default=0) > _TIME_TO_NOTICE or any(
                late > _BACKSTOP for task, late in overdue.items() if not task.progress.stuck
            ):
                process.kill("timed out while a key held the interpreter lock", is_at_fault=True)

    def _resize(self, now: float) -> None:
        """Keep `_size` processes that can take tasks, and one more for a task that none of them will take."""
        kept = [
            one for one in self._processes if not (one.is_ending or one.has_stuck_run or one.is_isolating)
        ]
        idle = [one for one in kept if not one.tasks]
        if self._is_closing:
            for process in idle:
                process.dismiss()
            return
        has_demand = any(not task.allowance.isolated or self._may_isolate() for task in self._pending)
        wanted = max(self._size - len(kept), has_demand and all(one.is_ready for one in kept))
        if wanted and now >= self._next_start:
            for _ in range(min(wanted, self._size + self._spares - len(self._processes))):
                self._start_process()
        elif len(kept) > self._size and idle and now - idle[-1].last_used > _SPARE_LIFETIME and idle[-1].pid:
            idle[-1].dismiss()

    def _start_process(self) -> None:
        try:
            self._processes.append(PoolProcess(self._worker, self._processes))
        except OSError as error:
            log.error("a process of the pool cannot start, and another will try", error=str(error))
            self._next_start = time.monotonic() + _RETRY_PAUSE

    def _receive(self, process: PoolProcess) -> None:
        try:
            message = process.pipe.recv()
        except (EOFError, OSError):
            process.is_ending = True
            process.pipe.close()
            return
        process.last_used = time.monotonic()
        match message:
            case Ready(pid):
                process.pid = pid
                process.postpone_kill(time.monotonic())
                self.on_ready()
            case Report(ticket, progress):
                self._note(process.tasks[ticket], progress)
            case LoopBlocked(is_blocked):
                (self._blocked.add if is_blocked else self._blocked.discard)(process)
            case LeaseLost():
                process.kill("its lease was lost", is_at_fault=False)
            case Done(ticket):
                task = process.tasks.pop(ticket)
                task.clock = BatchClock()  # The shared one will be another task's.
                task.on_done(message)

    def _note(self, task: Task, progress: Progress) -> None:
        """With one thread for each slot, a task keeps its slot, since that is all that it takes."""
        was_waiting, is_waiting = task.progress.is_waiting, progress.is_waiting and self._threads > 1
        stays_waiting = was_waiting and not task.allowance.crowded
        task.progress = progress._replace(is_waiting=stays_waiting or is_waiting)
        if task.progress.is_waiting != was_waiting:
            self._leases.announce_waiting(task)
        self.on_room()

    def _lose(self, task: Task) -> None:
        with self._lock:
            for process in self._processes:
                if process.tasks.get(task.ticket) is task:
                    process.kill("its lease was lost", is_at_fault=False)

    def _bury(self, process: PoolProcess) -> None:
        """The process and all that it started are gone, so its keys may run again."""
        while not process.pipe.closed and process.pipe.poll():
            self._receive(process)
        why = process.reap()
        self._processes.remove(process)
        self._blocked.discard(process)
        if not process.pid:
            self._next_start = time.monotonic() + _RETRY_PAUSE
        elif not (process.tasks or process.kill_reason):
            log.warning("an idle process of the pool has ended", why=why)
        is_known_whose = sum(task.is_running for task in process.tasks.values()) == 1
        # Hundreds of async keys, each in a process of its own, would take many minutes.
        keys = sum(task.progress.threads for task in process.tasks.values() if task.is_running)
        group = 1 if keys <= _MOST_ISOLATED_ALONE else keys // _ISOLATED_GROUPS
        for task in process.tasks.values():
            is_suspect = process.is_at_fault and task.is_running
            self._leases.release(task, why, blame=is_suspect and is_known_whose, isolate=is_suspect * group)
            is_known = task.progress.is_only_stuck or not task.clock.has_begun
            rest = HANDED_BACK if is_known else interrupted(why)
            task.on_done(Done(task.ticket, task.progress.results or {}, rest))


def _sizes(settings: Settings) -> tuple[int, int]:
    """How many processes a pool starts with, and to how many it grows once each has a batch in a slot."""
    if settings.pool == "threads":
        return 1, 1
    if settings.threads == 1:
        return settings.concurrency, settings.concurrency
    # More processes than cores would compute no faster.
    cores = os.cpu_count() or 1
    return min(settings.concurrency, _FIRST_SIZE), min(settings.concurrency, max(_FIRST_SIZE, cores))


def _computes(process: PoolProcess, now: float) -> bool:
    return any(
        not task.progress.is_waiting and now - task.received > _LONG_IN_SLOT
        for task in process.tasks.values()
    )


def _load_of(process: PoolProcess) -> tuple[int, int]:
    progress = [task.progress for task in process.tasks.values() if not task.is_finishing]
    return sum(not one.is_waiting for one in progress), sum(one.threads for one in progress)


def _vital(function: Callable[[], None]) -> None:
    """A worker that has lost one of the pool's threads would take tasks and never finish them."""
    try:
        function()
    except BaseException:
        with suppress(Exception):
            log.exception("the worker's pool has crashed")
        os._exit(1)
