"""A process's dependencies: each is set up when a run first uses it, and held open until the process ends."""

import asyncio
import contextvars
import inspect
import threading
import time
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent import futures
from contextlib import asynccontextmanager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

import structlog

from ..client.asynchronous.event_loop import shared_loop
from ..client.dependency import Dependency
from ..model.errors import UsageError, WireloomError

T = TypeVar("T")

_TIME_TO_CLOSE = 3.0  # for all of them

log = structlog.get_logger()


@dataclass
class _SetUp:
    value: futures.Future[Any] = field(default_factory=futures.Future)
    overdue_at: float = 0  # An attempt that still hangs by then no longer keeps another from starting.


class Dependencies:
    """Each has a thread or a task of its own, so its `with` blocks end where they began, and in no run."""

    def __init__(self, redact: Callable[[str], str]) -> None:
        self._redact = redact
        self._lock = threading.Lock()
        self._set_ups: dict[Dependency[Any], _SetUp] = {}
        self._open: list[tuple[str, futures.Future[None], threading.Thread]] = []  # with the signal to close
        self.replaced: dict[Dependency[Any], Any] = {}  # by tests

    def get(self, dependency: Dependency[T], deadline: float) -> T:
        """Runs that wait for one attempt share its error. The next run begins another."""
        value: T
        if dependency in self.replaced:
            value = self.replaced[dependency]
            return value
        with self._lock:
            set_up = self._set_ups.setdefault(dependency, _SetUp())
            if not set_up.value.done() and time.monotonic() >= set_up.overdue_at:
                set_up.overdue_at = deadline
                args = (dependency, set_up)
                threading.Thread(target=self._hold, args=args, name="dependency", daemon=True).start()
        if not futures.wait([set_up.value], min(deadline - time.monotonic(), threading.TIMEOUT_MAX)).done:
            raise WireloomError(f"the dependency {dependency.name} was not set up within the run's timeout")
        value = set_up.value.result()
        return value

    @property
    def time_to_close(self) -> float:
        return _TIME_TO_CLOSE if self._open else 0

    def close(self, within: float = _TIME_TO_CLOSE) -> None:
        """The latest first."""
        deadline = time.monotonic() + min(within, _TIME_TO_CLOSE)
        while self._open:
            name, closing, holder = self._open.pop()
            with suppress(futures.InvalidStateError):
                closing.set_result(None)
            holder.join(max(0, deadline - time.monotonic()))
            if holder.is_alive():
                log.warning("a dependency has not closed in time", dependency=name)

    def _hold(self, dependency: Dependency[Any], set_up: _SetUp) -> None:
        closing, holder, is_open = futures.Future[None](), threading.current_thread(), False

        def opened(value: object) -> None:
            nonlocal is_open
            is_open = True
            self._open.append((dependency.name, closing, holder))
            with suppress(futures.InvalidStateError):  # An overdue attempt and its successor both succeeded.
                set_up.value.set_result(value)

        try:
            contextvars.Context().run(_keep_open, dependency, opened, closing)
        except BaseException as error:
            with self._lock:
                if self._set_ups.get(dependency) is set_up and (is_open or not set_up.value.done()):
                    del self._set_ups[dependency]
            with suppress(futures.InvalidStateError):
                set_up.value.set_exception(error)
            if is_open:
                trace = self._redact("".join(traceback.format_exception(error)).rstrip())
                log.error("a dependency has ended with an error", dependency=dependency.name, exception=trace)


def _keep_open(
    dependency: Dependency[Any], opened: Callable[[object], None], closing: futures.Future[None]
) -> None:
    made = dependency._function()

    async def keep_open_on_loop(manager: Any) -> None:
        async with manager as value:
            opened(value)
            await asyncio.wrap_future(closing)

    if inspect.isasyncgen(made):
        shared_loop().submit(keep_open_on_loop(asynccontextmanager(lambda: made)())).result()
    elif inspect.isawaitable(made):
        shared_loop().submit(keep_open_on_loop(_awaited(made))).result()
    elif not inspect.isgenerator(made) and _yields(inspect.unwrap(dependency._function)):
        raise UsageError(f"the dependency {dependency.name} only has to yield: remove its other decorator")
    else:
        with contextmanager(lambda: made)() if inspect.isgenerator(made) else nullcontext(made) as value:
            opened(value)
            closing.result()


def _yields(function: object) -> bool:
    return inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)


@asynccontextmanager
async def _awaited(made: Awaitable[T]) -> AsyncIterator[T]:
    yield await made
