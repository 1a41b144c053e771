"""Slow calls for a loop that must not wait: it asks on each pass, and gets what is known so far."""

import math
import threading
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import structlog

from ...model.backoff import backoff
from ...model.errors import WireloomError

T = TypeVar("T")
_Key: TypeAlias = tuple[str, str]
log = structlog.get_logger()


@dataclass(frozen=True)
class TaskResult(Generic[T]):
    value: T | None = None  # of the last attempt that succeeded
    error: WireloomError | None = None  # of the last attempt


@dataclass
class _Task:
    inputs: object
    outcome: TaskResult[Any] | None = None
    running: bool = False
    is_awaited: bool = False  # by one with other inputs
    failures: int = 0
    due: float = 0.0


class _Attempt(NamedTuple):
    task: _Task
    work: Callable[[], object]
    every: float


class BackgroundTasks:
    """At most `limit` run at once. Only one thread may ask, and `on_news` tells it when to ask again."""

    def __init__(self, limit: int, on_news: Callable[[], None]) -> None:
        self._limit = limit
        self._on_news = on_news
        self._tasks: dict[_Key, _Task] = {}
        self._lock = threading.Lock()
        self._threads = 0
        self._repeating = 0
        self._firsts: dict[_Key, _Attempt] = {}  # in the order in which they were asked for
        self._repeats: dict[_Key, _Attempt] = {}

    def ask(
        self, subject: str, step: str, inputs: object, work: Callable[[], T], *, every: float = math.inf
    ) -> TaskResult[T] | None:
        """None until a first attempt with these `inputs` has ended. Failures are retried with back-off."""
        with self._lock:
            task = self._tasks.setdefault(key := (subject, step), _Task(inputs))
            if task.inputs != inputs:
                if task.running:  # two at once could land in either order
                    task.is_awaited = True
                    return None
                self._repeats.pop(key, None)
                task = self._tasks[key] = _Task(inputs)
            if not task.running and time.monotonic() >= task.due:
                (self._repeats if task.outcome else self._firsts)[key] = _Attempt(task, work, every)
                if self._threads < self._limit and (order := self._next_order()):
                    # A daemon, unlike an executor's thread, lets the process end while a server is silent.
                    threading.Thread(target=self._work, args=[order], name="errand", daemon=True).start()
                    self._threads += 1
            return task.outcome

    def keep_only(self, subjects: Collection[str]) -> None:
        """The errands of other subjects that have not started never will."""
        with self._lock:
            for key in [key for key in self._tasks if key[0] not in subjects]:
                for table in self._tasks, self._firsts, self._repeats:
                    table.pop(key, None)

    def _next_order(self) -> _Attempt | None:
        # Repeats get half the threads, so that silent clusters leave room for a new one.
        orders = self._firsts or (self._repeats if self._repeating < self._limit // 2 else {})
        if not orders:
            return None
        self._repeating += orders is self._repeats
        order = orders.pop(next(iter(orders)))
        order.task.running = True
        return order

    def _work(self, order: _Attempt | None) -> None:
        while order:
            task, before = order.task, order.task.outcome
            outcome = _attempt(order.work, before)
            with self._lock:
                task.outcome, task.running = outcome, False
                task.failures = task.failures + 1 if outcome.error else 0
                rest = backoff(task.failures, first=0.5, cap=10) if outcome.error else order.every
                task.due = time.monotonic() + rest
                self._repeating -= before is not None
                order = self._next_order()
                self._threads -= order is None
            if task.is_awaited or not before or _gist(before) != _gist(outcome):
                task.is_awaited = False
                self._on_news()


def _attempt(work: Callable[[], object], before: TaskResult[Any] | None) -> TaskResult[Any]:
    try:
        return TaskResult(work())
    except WireloomError as failure:
        error = failure
    except Exception as failure:  # whose text could quote what it was given
        error = WireloomError(f"an unexpected {type(failure).__name__}")
        log.error("a step of registration broke, and will be retried", error=str(error))
    return TaskResult(before.value if before else None, error)


def _gist(outcome: TaskResult[Any]) -> tuple[object, str]:
    return outcome.value, str(outcome.error)
