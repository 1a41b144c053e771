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
    result: TaskResult[Any] | None = None
    running: bool = False
    is_awaited: bool = False  # Whether a task with other inputs waits for this one to end.
    failures: int = 0
    due: float = 0.0


class _Attempt(NamedTuple):
    task: _Task
    work: Callable[[], object]
    every: float


class BackgroundTasks:
    """Runs up to `limit` calls at once, retries those that fail, and keeps each one's last result.

    Only one thread may ask, and `on_news` tells it when to ask again.
    """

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
                if task.running:  # Two attempts at once could land in either order.
                    task.is_awaited = True
                    return None
                self._repeats.pop(key, None)
                task = self._tasks[key] = _Task(inputs)
            if not task.running and time.monotonic() >= task.due:
                (self._repeats if task.result else self._firsts)[key] = _Attempt(task, work, every)
                if self._threads < self._limit and (attempt := self._next_attempt()):
                    # A daemon, unlike an executor's thread, lets the process end while a server is silent.
                    threading.Thread(target=self._work, args=[attempt], name="errand", daemon=True).start()
                    self._threads += 1
            return task.result

    def keep_only(self, subjects: Collection[str]) -> None:
        """Forget the tasks of other subjects. Those that have not started never will."""
        with self._lock:
            for key in [key for key in self._tasks if key[0] not in subjects]:
                for table in self._tasks, self._firsts, self._repeats:
                    table.pop(key, None)

    def _next_attempt(self) -> _Attempt | None:
        # Repeats get half the threads, so that silent clusters leave room for a new one.
        attempts = self._firsts or (self._repeats if self._repeating < self._limit // 2 else {})
        if not attempts:
            return None
        self._repeating += attempts is self._repeats
        attempt = attempts.pop(next(iter(attempts)))
        attempt.task.running = True
        return attempt

    def _work(self, attempt: _Attempt | None) -> None:
        while attempt:
            task, before = attempt.task, attempt.task.result
            result = _try(attempt.work, before)
            with self._lock:
                task.result, task.running = result, False
                task.failures = task.failures + 1 if result.error else 0
                rest = backoff(task.failures, first=0.5, cap=10) if result.error else attempt.every
                task.due = time.monotonic() + rest
                self._repeating -= before is not None
                attempt = self._next_attempt()
                self._threads -= attempt is None
            if task.is_awaited or not before or _summary(before) != _summary(result):
                task.is_awaited = False
                self._on_news()


def _try(work: Callable[[], object], before: TaskResult[Any] | None) -> TaskResult[Any]:
    try:
        return TaskResult(work())
    except WireloomError as failure:
        error = failure
    except Exception as failure:  # The text of an unexpected error could quote a Secret.
        error = WireloomError(f"an unexpected {type(failure).__name__}")
        log.error("a step of registration broke, and will be retried", error=str(error))
    return TaskResult(before.value if before else None, error)


def _summary(result: TaskResult[Any]) -> tuple[object, str]:
    return result.value, str(result.error)
