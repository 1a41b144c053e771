"""Keeping a watcher of hundreds of clusters from connecting to all at once. A small fleet never waits."""

import asyncio
import random
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager

from .pacing import Pacer

_REFLECTORS_AT_EASE = 500
_LONGEST_STRETCH = 5
_GLANCE = 0.25
_IDLE_SHARE = 0.1  # A process that uses less than this share of a core counts as idle.


class ConnectLimiter:
    """Paces all of one watcher's reflectors. A kind is `declared` if a controller names it."""

    def __init__(self) -> None:
        self._size = 0
        self._starts, self._retries = _ConnectSlots(96, patience=4), _ConnectSlots(96, patience=4)
        self._polls = {True: Pacer(rate=10, burst=500), False: Pacer(rate=2, burst=500)}

    @contextmanager
    def joined(self) -> Iterator[None]:
        self._size += 1
        try:
            yield
        finally:
            self._size -= 1

    def turn_to_connect(self, *, has_failed: bool) -> AbstractAsyncContextManager[None]:
        """Wait for a turn, since thousands at once would time out. Retries have slots of their own."""
        return (self._retries if has_failed else self._starts).place()

    def pause_before_poll(self, *, declared: bool) -> float:
        """Until a cluster is asked again for a kind that it does not serve."""
        return self._polls[declared].pause(time.monotonic())

    @property
    def longest_stretch(self) -> float:
        """How many times the usual interval may pass between requests on which no controller depends."""
        return max(1, min(_LONGEST_STRETCH, self._size / _REFLECTORS_AT_EASE))

    def stretch(self, *, declared: bool, is_renewal: bool) -> float:
        """How many times the usual length a watch may last. Renewals are most of an idle watcher's work.

        A first watch has any length, so that those which began together are not renewed together.
        """
        if declared:
            return 1
        return self.longest_stretch if is_renewal else random.uniform(1, self.longest_stretch)


class _ConnectSlots:
    """Lets only so many in at once, so that the process is not overrun.

    One no longer counts after `patience`, or as soon as the process is idle, as beside silent clusters.
    """

    def __init__(self, places: int, *, patience: float) -> None:
        self._places = asyncio.Semaphore(places)
        self._patience = patience

    @asynccontextmanager
    async def place(self) -> AsyncIterator[None]:
        is_held: bool = await self._places.acquire()

        def give_up() -> None:
            nonlocal is_held
            if is_held:
                is_held = False
                self._places.release()

        timer: asyncio.TimerHandle

        def look(cpu_before: float) -> None:
            nonlocal timer
            if loop.time() >= deadline or time.process_time() - cpu_before < _GLANCE * _IDLE_SHARE:
                give_up()
            else:
                timer = loop.call_later(_GLANCE, look, time.process_time())

        loop = asyncio.get_running_loop()
        deadline = loop.time() + self._patience
        timer = loop.call_later(min(_GLANCE, self._patience), look, time.process_time())
        try:
            yield
        finally:
            timer.cancel()
            give_up()
