"""Letting a steady stream of events gather. Waking up or committing costs as much as dozens of events do.

An event that follows a quiet spell never waits.
"""

import selectors
import time
from dataclasses import dataclass


@dataclass
class Pacer:
    """Allows a burst, and then so many actions a second."""

    rate: float = 20
    burst: int = 40
    _paid_until: float = 0

    def pause(self, now: float) -> float:
        """Count one action, and return how long to wait before the next."""
        self._paid_until = max(self._paid_until, now) + 1 / self.rate
        return max(0, self._paid_until - now - self.burst / self.rate)


class PacedSelector(selectors.DefaultSelector):
    """An event loop's selector that, once it is woken often, naps instead of waiting for the next packet."""

    _NAP = 0.01

    def __init__(self) -> None:
        super().__init__()
        self._pacer = Pacer(rate=200, burst=200)

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if (ready := super().select(0)) or timeout == 0:
            return ready
        if self._pacer.pause(time.monotonic()):
            time.sleep(min(self._NAP, timeout or self._NAP))
            return super().select(0)
        return super().select(timeout)
