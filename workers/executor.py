"""A process of the pool: it imports the operators for itself, and runs each task on a thread."""

import ctypes
import os
import queue
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection

import structlog

from .. import logs
from ..api.app import App
from ..api.controller_registry import ControllerRegistry
from ..client.scope import Scope
from ..fleet.connections import Connections
from ..fleet.latches import LatchKeeper
from ..fleet.shared_caches import always_on
from ..installation import waking
from ..installation.process_health import ProcessHealth
from ..loading.outlines import loaded
from ..model.errors import WireloomError
from ..reconcile.runtime import BatchClock, Runtime
from ..settings import Settings
from ..store import Store
from ..store.broker.run_results import interrupted
from .async_batch import AsyncBatchRun
from .batch import BatchRun, time_until_killed
from .loop_watch import LoopWatch
from .messages import Done, LeaseLost, LoopBlocked, Ready, Report, Start, results_of
from .subprocesses import end_subprocesses

MOST_TASKS = 4096  # of one process
_PULSE_INTERVAL = 0.05
_TIME_TO_EXIT = 0.2

log = structlog.get_logger()


class SharedState(ctypes.Structure):
    """What the main process can see of a process of the pool, even while a key holds the GIL there."""

    _fields_ = (
        ("pulse", ctypes.c_double),  # when its interpreter last ran, while it has tasks
        ("clocks", BatchClock * MOST_TASKS),
    )


@dataclass(frozen=True)
class Worker:
    """What all processes of one worker are given."""

    id: str
    settings: Settings
    apps: Sequence[App]
    store: Store
    connections: Connections
    health: ProcessHealth


class _TaskThreads:
    """A thread for each call. One is kept for the next, which saves a change the time to start it."""

    def __init__(self) -> None:
        self._kept: queue.Queue[queue.SimpleQueue[Callable[[], None]]] = queue.Queue(maxsize=1)  # its inbox

    def run(self, call: Callable[[], None]) -> None:
        try:
            self._kept.get_nowait().put(call)
        except queue.Empty:
            threading.Thread(target=self._serve, args=[call], name="task", daemon=True).start()

    def _serve(self, call: Callable[[], None]) -> None:
        inbox = queue.SimpleQueue[Callable[[], None]]()
        while True:
            call()
            try:
                self._kept.put_nowait(inbox)
            except queue.Full:
                return
            call = inbox.get()


class Executor:
    """Runs the tasks that the main process sends, and tells it how each stands."""

    def __init__(self, worker: Worker, pipe: Connection, shared: SharedState) -> None:
        self._worker = worker
        self._pipe = pipe
        self._shared = shared
        self._sending = threading.Lock()
        self._clocks_in_use: set[int] = set()
        self._threads = _TaskThreads()

    def serve(self) -> int:
        """Until the main process closes the pipe. Returns the exit status."""
        if not (runtime := self._load()):
            return 1
        self._send(Ready(os.getpid()))
        loop_watch = LoopWatch()
        with waking.by_default_in(runtime.store), suppress(EOFError, OSError):
            while True:
                if not (self._clocks_in_use or loop_watch.is_blocked) or self._pipe.poll(_PULSE_INTERVAL):
                    start = self._pipe.recv()
                    self._clocks_in_use.add(start.clock)
                    self._threads.run(partial(self._run, runtime, start))
                self._shared.pulse = time.monotonic()
                if loop_watch.look():
                    self._send(LoopBlocked(loop_watch.is_blocked))
        runtime.dependencies.close(within=time_until_killed(self._worker.health) - _TIME_TO_EXIT)
        return 0

    def _load(self) -> Runtime | None:
        worker, settings = self._worker, self._worker.settings
        try:
            try:
                registry = ControllerRegistry(loaded(worker.apps), always_on(settings), Scope.of(settings))
                # Another thread may have held a lock of the main process's store as this one was forked.
                store = Store(worker.store.connection.url, settings.installation)
                latches = LatchKeeper(worker.connections.home, settings, store)
                return Runtime(settings, store, registry, worker.connections, latches)
            finally:  # An import may have set up the logs in its own way.
                logs.configure(settings.log_level, settings.log_format, role="worker")
        except WireloomError as error:
            log.error(
                "a process of the pool cannot start, and another will try",
                error=str(error),
                hint="each process imports the APPs, so an import must not take a port or a lock",
            )
        except Exception:
            log.exception("a process of the pool cannot start, and another will try")
        return None

    def _send(self, message: object) -> None:
        with self._sending, suppress(OSError):
            self._pipe.send(message)

    def _run(self, runtime: Runtime, start: Start) -> None:
        clock, began = self._shared.clocks[start.clock], time.monotonic()
        try:
            done = self._run_batch(runtime, start, clock)
        except Exception as error:
            if not isinstance(error, WireloomError):
                log.exception("a task has crashed", controller=start.controller)
            if clock.deadline or (clock.has_begun and not end_subprocesses(None, began)):
                self._send(LeaseLost(start.ticket))
                return
            done = Done(start.ticket, rest=interrupted(str(error)))
        self._clocks_in_use.remove(start.clock)
        self._send(done)

    def _run_batch(self, runtime: Runtime, start: Start, clock: BatchClock) -> Done:
        controller = runtime.controller_registry.controllers[start.controller]
        if not (batch := runtime.claim(controller, start.ticket, self._worker.id, clock)):
            return Done(start.ticket)
        run = (AsyncBatchRun if controller.is_async else BatchRun)(
            runtime,
            controller,
            batch,
            self._worker.health,
            threads=start.threads,
            report=lambda progress: self._send(Report(start.ticket, progress)),
        )
        run.keep_only(start.share)
        run.run()
        return Done(start.ticket, results_of(run.outcomes))
