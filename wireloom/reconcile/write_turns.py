"""Letting a process's runs write to one object in turn.

Of the patches that an object is sent at once, the API server stores one, and works out all the others again.
Its work so grows with the square of their number, until every call to that server times out.
"""

import threading
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from weakref import WeakValueDictionary


class WriteTurns:
    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._locks: WeakValueDictionary[Hashable, threading.RLock] = WeakValueDictionary()

    @contextmanager
    def turn(self, place: Hashable, deadline: float) -> Iterator[None]:
        """At its deadline a run enters without a turn, and its call is refused like any that is late."""
        with self._guard:
            lock = self._locks.setdefault(place, threading.RLock())
        has_turn = lock.acquire(timeout=min(max(0, deadline - time.monotonic()), threading.TIMEOUT_MAX))
        try:
            yield
        finally:
            if has_turn:
                lock.release()
