"""Keeping the roles of `wireloom run` alive."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn, Protocol, Self

import structlog

from ...model.backoff import backoff
from ...model.errors import WireloomError
from .forks import Fork, Lifeline

_TICK = 0.1
_LEEWAY = 1.0  # past the grace period, for the roles' own last resort
_SETTLED = 30.0  # a process that has lived this long starts its back-off afresh

log = structlog.get_logger()


class _Running(Protocol):
    @property
    def returncode(self) -> int | None: ...


@dataclass
class _Charge:
    name: str
    start: Callable[[], _Running]
    process: _Running | None
    since: float  # when it started or, with no process, when it will
    failures: int = 0


class Supervisor:
    """Leaving its `with` block stops the forks that it has started."""

    def __init__(self, grace: float) -> None:
        self._grace = grace
        self._lifeline = Lifeline()
        self._charges: list[_Charge] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        forks = [charge.process for charge in self._charges if isinstance(charge.process, Fork)]
        try:
            for fork in forks:
                fork.terminate()
            deadline = time.monotonic() + self._grace + _LEEWAY
            while any(fork.returncode is None for fork in forks) and time.monotonic() < deadline:
                time.sleep(_TICK / 5)
        finally:  # a second Ctrl-C cuts the grace period short
            for fork in forks:
                fork.kill()

    def keep(self, name: str, start: Callable[[], _Running]) -> None:
        """Call `start` now, and again whenever its process has ended."""
        self._charges.append(_Charge(name, start, start(), time.monotonic()))

    def fork(self, name: str, function: Callable[[], object]) -> None:
        self.keep(name, lambda: Fork(function, self._lifeline))

    def watch(self) -> NoReturn:
        while True:
            time.sleep(_TICK)
            for charge in self._charges:
                _tend(charge, time.monotonic())


def _tend(charge: _Charge, now: float) -> None:
    if charge.process is None and now >= charge.since:
        try:
            charge.process, charge.since = charge.start(), now
        except (WireloomError, OSError) as error:
            _back_off(charge, now, error=str(error))
    elif charge.process is not None and (status := charge.process.returncode) is not None:
        _back_off(charge, now, status=status)


def _back_off(charge: _Charge, now: float, **cause: object) -> None:
    charge.failures = 1 if now - charge.since > _SETTLED else charge.failures + 1
    delay = backoff(charge.failures, first=0.5, cap=30)
    log.warning("a process ended, and starts again", process=charge.name, retry_in=round(delay, 1), **cause)
    charge.process, charge.since = None, now + delay
