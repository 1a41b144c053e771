"""The event loop that a process's async runs and dependencies share."""

import asyncio
import os
import sys
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent import futures
from contextlib import suppress
from types import FrameType
from typing import Any, TypeVar

from . import missing_awaits, places
from .activity import Activity

T = TypeVar("T")

_BLOCKED = 1.0  # seconds
_MOST_THREADS = 256  # for `asyncio.to_thread`. The usual few would let slow keys hold up every name lookup.


class EventLoop(asyncio.SelectorEventLoop):
    """It runs on a thread of its own, and tells each run's `Activity` what that run starts."""

    def __init__(self) -> None:
        super().__init__()
        self._threads = futures.ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="asyncio")
        self.set_default_executor(self._threads)
        self._submitted: set[asyncio.Task[None]] = set()  # A loop itself keeps no task alive.
        self._probed_at = 0.0
        missing_awaits.install()
        self.thread = threading.Thread(target=self._serve, name="event loop", daemon=True)
        self.thread.start()

    def submit(self, coroutine: Coroutine[Any, Any, T]) -> futures.Future[T]:
        """Run it from any thread. Unlike `run_coroutine_threadsafe`, this passes on every kind of error."""
        result = futures.Future[T]()

        async def pass_on() -> None:
            try:
                result.set_result(await coroutine)
            except BaseException as error:
                result.set_exception(error)

        def start() -> None:
            self._submitted.add(task := self.create_task(pass_on()))
            task.add_done_callback(self._submitted.remove)

        self.call_soon_threadsafe(start)
        return result

    def blocked_at(self) -> str:
        """The line that has kept the loop from turning for long, if any. Poll it from another thread."""
        if not (probed_at := self._probed_at):
            self._probed_at = time.monotonic()
            self.call_soon_threadsafe(setattr, self, "_probed_at", 0.0)
        return places.of_thread(self.thread) if probed_at and time.monotonic() - probed_at > _BLOCKED else ""

    def create_task(self, coro: Any, **options: Any) -> asyncio.Task[Any]:
        """A task that a library makes is not the run's, since it may serve a client that all runs share."""
        task = super().create_task(coro, **options)
        if (activity := Activity.current()) and _is_called_by_operator(sys._getframe(1), activity.package):
            activity.adopt(task)
        return task

    def run_in_executor(self, executor: Any, func: Callable[..., T], *args: Any) -> asyncio.Future[T]:  # type: ignore[override]
        if activity := Activity.current():
            return asyncio.wrap_future(activity.submit(executor or self._threads, func, *args))
        return super().run_in_executor(executor, func, *args)

    async def subprocess_exec(self, *args: Any, **options: Any) -> Any:
        return _noted(await super().subprocess_exec(*args, **options))

    async def subprocess_shell(self, *args: Any, **options: Any) -> Any:
        return _noted(await super().subprocess_shell(*args, **options))

    def _serve(self) -> None:
        while True:
            with suppress(SystemExit, KeyboardInterrupt):  # The task that raised it has it as its result.
                self.run_forever()


def _noted(started: tuple[asyncio.SubprocessTransport, Any]) -> Any:
    if activity := Activity.current():
        activity.subprocesses.append(started[0])
    return started


def _is_called_by_operator(frame: FrameType | None, package: str) -> bool:
    """Whether the nearest caller outside asyncio is the operator's own code."""
    while frame:
        if frame.f_globals is not globals() and places.top_package(frame) != "asyncio":
            return places.is_operators(frame, package)
        frame = frame.f_back
    return True


_lock = threading.Lock()
_loops: dict[int, EventLoop] = {}  # by process, since a fork has no thread to run its parent's


def shared_loop() -> EventLoop:
    """It starts at first use, so a process with no async code has none."""
    with _lock:
        if os.getpid() not in _loops:
            _loops[os.getpid()] = EventLoop()
        return _loops[os.getpid()]


def started_loop() -> EventLoop | None:
    return _loops.get(os.getpid())
