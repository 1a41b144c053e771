"""Spreading a watcher's work. Waking up or committing costs as much as dozens of events do, so a steady
stream of them is left to gather. An event that follows a quiet spell never waits.
"""

import asyncio
import selectors
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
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


class Turnstile:
    """Lets only so many in at once. One that stays longer than `patience` no longer counts."""

    def __init__(self, places: int, *, patience: float) -> None:
        self._places = asyncio.Semaphore(places)
        self._patience = patience

    @asynccontextmanager
    async def place(self) -> AsyncIterator[None]:
        def give_up() -> None:
            nonlocal is_held
            if is_held:
                is_held = False
                self._places.release()

        is_held: bool = await self._places.acquire()
        timer = asyncio.get_running_loop().call_later(self._patience, give_up)
        try:
            yield
        finally:
            timer.cancel()
            give_up()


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
