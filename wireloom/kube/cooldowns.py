"""Not asking again too soon for what a server has sent too much of."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ..model.backoff import backoff
from .limits import Oversized, refusing

FIRST_COOLDOWN = 2.0
_LONGEST_COOLDOWN = 300.0


class _Cooldown(NamedTuple):
    error: str
    refusals: int
    until: float


class Cooldowns:
    """One server's refused replies, by what was asked for. Each refusal doubles the wait."""

    def __init__(self, server: str) -> None:
        self._server = server
        self._latest: dict[str, _Cooldown] = {}

    @contextmanager
    def guarding(self, subject: str) -> Iterator[None]:
        """Surrounds a request and the reading of its reply. During a cooldown it repeats the last error."""
        last = self._latest.get(subject)
        if last and (left := last.until - time.monotonic()) > 0:
            raise _with_pause(last.error, left)
        try:
            with refusing(self._server):
                yield
        except Oversized as error:
            now = time.monotonic()
            self._latest = {
                name: one for name, one in self._latest.items() if now < one.until + _LONGEST_COOLDOWN
            }
            refusals = last.refusals + 1 if last and subject in self._latest else 1
            error.retry_after = backoff(refusals, first=FIRST_COOLDOWN, cap=_LONGEST_COOLDOWN)
            self._latest[subject] = _Cooldown(str(error), refusals, now + error.retry_after)
            raise


def _with_pause(message: str, seconds: float) -> Oversized:
    error = Oversized(message)
    error.retry_after = seconds
    return error
