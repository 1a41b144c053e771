"""Slow calls for a loop that must not wait: it asks on each pass, and gets what is known so far."""

import math
import threading
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import structlog

from ..model.backoff import backoff
from ..model.errors import WireloomError

T = TypeVar("T")
log = structlog.get_logger()


@dataclass(frozen=True)
class Outcome(Generic[T]):
    value: T | None = None  # of the last attempt that succeeded
    error: WireloomError | None = None  # of the last attempt


@dataclass
class _Errand:
    inputs: object
    outcome: Outcome[Any] | None = None
    running: bool = False
    failures: int = 0
    due: float = 0.0


class Errands:
    """At most `limit` run at once. Only one thread may ask, and `on_news` tells it when to ask again."""

    def __init__(self, limit: int, on_news: Callable[[], None]) -> None:
        self._limit = limit
        self._on_news = on_news
        self._errands: dict[tuple[str, str], _Errand] = {}
        self._lock = threading.Lock()
        self._running = 0
        self._crowded = False

    def ask(
        self, subject: str, step: str, inputs: object, work: Callable[[], T], *, every: float = math.inf
    ) -> Outcome[T] | None:
        """None until a first attempt with these `inputs` has ended. Failures are retried with back-off."""
        with self._lock:
            errand = self._errands.setdefault((subject, step), _Errand(inputs))
            if errand.inputs != inputs:
                if errand.running:  # two at once could land in either order
                    self._crowded = True
                    return None
                errand = self._errands[subject, step] = _Errand(inputs)
            if not errand.running and time.monotonic() >= errand.due:
                self._start(errand, work, every)
            return errand.outcome

    def keep_only(self, subjects: Collection[str]) -> None:
        self._errands = {key: errand for key, errand in self._errands.items() if key[0] in subjects}

    def _start(self, errand: _Errand, work: Callable[[], object], every: float) -> None:
        # Repeats get half the threads, so that silent clusters leave room for a new one.
        if self._running >= (self._limit // 2 if errand.outcome else self._limit):
            self._crowded = True
            return
        # A daemon, unlike an executor's thread, lets the process end while a server is silent.
        threading.Thread(target=self._attempt, args=(errand, work, every), name="errand", daemon=True).start()
        self._running += 1
        errand.running = True

    def _attempt(self, errand: _Errand, work: Callable[[], object], every: float) -> None:
        before = errand.outcome
        value, error = before.value if before else None, None
        try:
            value = work()
        except WireloomError as failure:
            error = failure
        except Exception as failure:  # whose text could quote what it was given
            error = WireloomError(f"an unexpected {type(failure).__name__}")
            log.error("a step of registration broke, and will be retried", error=str(error))
        with self._lock:
            errand.outcome, errand.running = Outcome(value, error), False
            errand.failures = errand.failures + 1 if error else 0
            errand.due = time.monotonic() + (backoff(errand.failures, first=0.5, cap=10) if error else every)
            self._running -= 1
            crowded, self._crowded = self._crowded, False
        if crowded or before is None or (before.value, str(before.error)) != (value, str(error)):
            self._on_news()
