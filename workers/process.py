"""A process of the pool as the main process sees it: how it is started, what it runs, and how it ends."""

import ctypes
import itertools
import mmap
import multiprocessing
import multiprocessing.util
import os
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NoReturn

import structlog

from ..logs import repeats
from ..reconcile.runtime import BatchClock
from ..store import Store
from ..store.work_items import RUN_LEASE
from ..store.workqueue.allowances import Allowance
from . import subreaper
from .executor import Executor, SharedState, Worker
from .messages import Done, Progress, Start
from .metric_reporter import reporting_metrics

FROZEN = 0.3  # A process whose interpreter has not run for this long has a key that holds the GIL.
_KILL_MARGIN = 0.5  # A process is killed this long before one of its leases could lapse.
_PR_SET_CHILD_SUBREAPER = 36
_STOP_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)

log = structlog.get_logger()


@dataclass(eq=False)
class Task:
    """A ticket that this worker has received."""

    ticket: str
    controller: str
    cluster: str
    allowance: Allowance
    progress: Progress
    on_done: Callable[[Done], None]
    received: float = field(default_factory=time.monotonic)
    index: int = 0  # of its clock, once it has a process
    clock: BatchClock = field(default_factory=BatchClock)
    is_withdrawn: bool = False
    is_gone: bool = False  # Redis no longer has the ticket.

    @property
    def is_running(self) -> bool:
        return bool(self.clock.deadline)

    @property
    def is_finishing(self) -> bool:
        """A scheduler can learn of a batch's end, and send the next, before the main process does."""
        return bool(self.clock.has_begun) and not self.is_running


class PoolProcess:
    """An executor under its subreaper. `lifeline` is readable once it and all descendants are gone."""

    def __init__(self, worker: Worker, siblings: Iterable["PoolProcess"]) -> None:
        self.tasks: dict[str, Task] = {}
        self.clusters: set[str] = set()  # It has run their keys, and so is likely to be connected to them.
        self.pid = 0  # the executor's, once it is ready
        self.born = self.last_used = time.monotonic()
        self.is_ending = False
        self.kill_reason = ""  # Empty if it has died by itself.
        self.is_at_fault = True  # Whether one of its keys may be why it has ended.
        self._kill_at = float("inf")
        self._shared = SharedState.from_buffer(mmap.mmap(-1, ctypes.sizeof(SharedState)))
        self.pipe, pipe = multiprocessing.Pipe()
        self.lifeline, lifeline = socket.socketpair()
        _flush()
        with pipe, lifeline:
            if not (pid := os.fork()):
                try:
                    for one in (self, *siblings):  # An open copy would hide the main process's death.
                        one.close()
                    _fork_under_subreaper(lifeline)
                    # Another thread may have held a lock of the main process's store at the fork.
                    store = Store(worker.store.connection.url, worker.settings.installation)
                    with reporting_metrics(store, worker.id):
                        status = Executor(worker, pipe, self._shared).serve()
                    _exit(status)
                except Exception:
                    log.exception("a process of the pool has crashed")
                finally:
                    os._exit(1)
        self._subreaper = pid
        self.lifeline.setblocking(False)

    @property
    def is_ready(self) -> bool:
        return bool(self.pid) and not self.is_ending

    @property
    def has_stuck_run(self) -> bool:
        return any(task.progress.stuck for task in self.tasks.values())

    @property
    def is_isolating(self) -> bool:
        return any(task.allowance.isolated for task in self.tasks.values())

    def frozen_for(self, now: float) -> float:
        return float(now - self._shared.pulse) if self.tasks else 0

    def start(self, task: Task) -> None:
        if not self.tasks:
            self._shared.pulse = time.monotonic()
        taken = {one.index for one in self.tasks.values()}
        task.index = next(index for index in itertools.count() if index not in taken)
        self._shared.clocks[task.index] = BatchClock()
        task.clock = self._shared.clocks[task.index]
        self.tasks[task.ticket] = task
        self.clusters.add(task.cluster)
        threads = task.progress.threads
        share = threads / (task.allowance.threads or threads)
        with suppress(OSError):  # The process has died, which its lifeline is about to show.
            self.pipe.send(Start(task.ticket, task.controller, threads, share, task.index))

    def postpone_kill(self, now: float) -> None:
        """Tell the subreaper until when the leases are safe. One that is claimed later lasts longer."""
        if now >= self._kill_at:
            self.kill("its lease could not be renewed", is_at_fault=False)
            return
        ends = filter(None, (task.clock.lease_end for task in self.tasks.values() if not task.is_gone))
        kill_at = min(ends, default=now + RUN_LEASE) - _KILL_MARGIN
        if not self._kill_at - 0.01 < kill_at < self._kill_at + _KILL_MARGIN:
            self._kill_at = kill_at
            with suppress(OSError):
                self.lifeline.send(subreaper.KILL_AT.pack(kill_at))

    def kill(self, reason: str, *, is_at_fault: bool) -> None:
        if not self.kill_reason:
            self.is_ending, self.kill_reason, self.is_at_fault = True, reason, is_at_fault
        with suppress(OSError):
            self.lifeline.shutdown(socket.SHUT_WR)

    def dismiss(self) -> None:
        """Let a process that has no task flush its output and exit."""
        self.is_ending, self.kill_reason = True, "it was no longer needed"
        self.pipe.close()
        if not self.pid:  # It is still importing, and would not notice.
            self.kill(self.kill_reason, is_at_fault=False)

    def reap(self) -> str:
        """Call this once the lifeline is readable. Returns why the process has ended."""
        if time.monotonic() >= self._kill_at:
            self.kill("its lease could not be renewed", is_at_fault=False)
        message = b""
        with suppress(OSError):
            message = self.lifeline.recv(subreaper.STATUS.size)
        status = os.waitstatus_to_exitcode(os.waitpid(self._subreaper, 0)[1])
        if message:
            [status] = subreaper.STATUS.unpack(message)
        elif status and self.pid:  # Something has killed the subreaper, and left its work undone.
            subreaper.kill(subreaper.with_descendants([self.pid], subreaper.process_table()))
        self.close()
        cause = f"exit status {status}" if status >= 0 else f"signal {-status} ({signal.strsignal(-status)})"
        if not (self.pid or self.kill_reason):  # A crash in an import leaves no other trace.
            log.error("a process of the pool has ended before it was ready", cause=cause)
        return self.kill_reason or f"its process died: {cause}"

    def close(self) -> None:
        self.pipe.close()
        self.lifeline.close()


def _fork_under_subreaper(lifeline: socket.socket) -> None:
    """Returns in a new child of this process, which itself becomes the subreaper.

    The child stays in the worker's process group. The subreaper leaves it, to outlast a signal to the group.
    It leaves the session too, or the child's death would bring SIGHUP on a group that is suspended.
    """
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    if child := os.fork():
        os.setsid()
        os.dup2(lifeline.fileno(), 0)
        os.execv(sys.executable, [sys.executable, "-I", "-S", subreaper.__file__, str(child)])
    lifeline.close()
    for number in (signal.SIGHUP, signal.SIGTERM):  # Ctrl-C reaches the whole group, and is the worker's.
        signal.signal(number, signal.SIG_DFL)


def _exit(status: int) -> NoReturn:
    # `os._exit` would leave the named semaphores and the folder of an operator's multiprocessing behind.
    multiprocessing.util._run_finalizers()  # type: ignore[attr-defined]
    repeats.flush()
    _flush()
    subreaper.kill_descendants(os.getpid())  # The subreaper may have been killed.
    os._exit(status)


def _flush() -> None:
    with suppress(OSError, ValueError):
        sys.stdout.flush()
        sys.stderr.flush()
