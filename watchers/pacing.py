"""Letting a steady stream of events gather. Waking up or committing costs as much as dozens of events do.

An event that follows a quiet spell never waits.
"""

import math
import selectors
import time
from dataclasses import dataclass


@dataclass
class Pacer:
    """Allows a burst, and then `rate` actions a second. It never asks for a pause of more than `longest`."""

    rate: float
    burst: int
    longest: float = math.inf
    _paid_until: float = 0

    def pause(self, now: float, actions: int = 1) -> float:
        """Count some actions, and return how long to wait before the next."""
        free_until = now + self.burst / self.rate
        self._paid_until = min(max(self._paid_until, now) + actions / self.rate, free_until + self.longest)
        return max(0, self._paid_until - free_until)

    def pause_after(self, actions: int) -> float:
        return self.pause(time.monotonic(), actions)


@dataclass
class TimeShare:
    """Allows `burst` seconds of work, and then a `share` of the time. No rest lasts over `longest`."""

    share: float
    burst: float
    longest: float
    _paid_until: float = 0

    def is_used_up(self, now: float) -> bool:
        return self._paid_until > now + self.burst / self.share

    def spend(self, began: float, ended: float) -> None:
        owed_until = max(self._paid_until, began) + (ended - began) / self.share
        self._paid_until = min(owed_until, ended + self.longest)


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
