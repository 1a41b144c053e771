"""Restarting children that exit, as `wireloom run` does for its roles and its Redis."""

import signal
import time
from collections.abc import Callable
from typing import Self

import structlog

from ...model.backoff import backoff
from ...model.errors import WireloomError
from .child import Child
from .forks import Fork
from .reaper_main import stop_all

_POLL_INTERVAL = 0.1
_EXTRA_GRACE = 1.0  # A role ends itself when its grace period is over, and is killed only if that fails.
_BACKOFF_RESET = 30.0  # A process that has lived this long starts its back-off afresh.

log = structlog.get_logger()


class _Supervised:
    def __init__(self, name: str, start: Callable[[], Child]) -> None:
        self._name = name
        self._start = start
        self.child: Child | None = start()
        self._start_time = time.monotonic()  # in the future while there is no child
        self._failures = 0

    def restart_if_due(self, now: float) -> None:
        if self.child is None and now >= self._start_time:
            try:
                self.child, self._start_time = self._start(), now
            except (WireloomError, OSError) as error:
                self._back_off(now, error=str(error))
        elif self.child is not None and not self.child.running:
            self._back_off(now, status=self.child.returncode)

    def _back_off(self, now: float, **cause: object) -> None:
        self._failures = 1 if now - self._start_time > _BACKOFF_RESET else self._failures + 1
        delay = backoff(self._failures, first=0.5, cap=30)
        log.warning(
            "a process ended, and starts again", process=self._name, retry_in=round(delay, 1), **cause
        )
        self.child, self._start_time = None, now + delay


class Supervisor:
    """Restarts children, with back-off. Leaving its `with` block stops those that it has forked."""

    def __init__(self, grace: float) -> None:
        self._grace = grace + _EXTRA_GRACE
        self._supervised: list[_Supervised] = []
        self._forks: list[_Supervised] = []
        self._retired: dict[Child, float] = {}  # each with the time when it is killed

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        stop_all([*self._retired, *(one.child for one in self._forks if one.child)])

    def keep(self, name: str, start: Callable[[], Child]) -> None:
        """Call `start` now, and again whenever its process has ended."""
        self._supervised.append(_Supervised(name, start))

    def fork(self, name: str, function: Callable[[], object]) -> None:
        self._forks.append(_Supervised(name, lambda: Fork(function, self._grace)))

    def retire_forks(self) -> None:
        """Tell the forks to stop, and do not wait for them. They are not started again."""
        for child in filter(None, (one.child for one in self._forks)):
            child.send_signal(signal.SIGTERM)
            self._retired[child] = time.monotonic() + self._grace
        self._forks = []

    def watch(self, *, until: Callable[[], bool] = lambda: False) -> None:
        while not until():
            time.sleep(_POLL_INTERVAL)
            for one in *self._supervised, *self._forks:
                one.restart_if_due(time.monotonic())
            for child, deadline in list(self._retired.items()):
                if not child.running or time.monotonic() >= deadline:
                    child.kill()
                    del self._retired[child]
