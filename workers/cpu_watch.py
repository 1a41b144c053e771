"""Telling keys that compute from keys that wait. Threads only slow the first kind, as they share one GIL."""

import threading
import time
from contextlib import suppress

_LONG_COMPUTATION = 0.004  # CPU seconds of one thread, between two looks in which no key has ended
_BUSY_SHARE = 0.7  # of the time between two looks in which some have
_LONGEST_PAUSE = 1.0


class CpuWatch:
    """Compares the CPU time of a batch's threads from one look to the next."""

    def __init__(self) -> None:
        self._used: dict[int, float] = {}  # by each thread's clock
        self._looked, self._ended = time.monotonic(), 0
        self._credit = 0.0  # how long a pause still counts as computing

    @property
    def is_computing(self) -> bool:
        """A thread that has computed for long may get no CPU for a while, if the machine is busy."""
        return self._credit > 0

    def add_this_thread(self) -> None:
        if hasattr(time, "pthread_getcpuclockid"):
            self._used[time.pthread_getcpuclockid(threading.get_ident())] = 0
        else:  # macOS has only the clock of the whole process.
            self._used.setdefault(time.CLOCK_PROCESS_CPUTIME_ID, time.process_time())

    def look(self, ended: int) -> None:
        """`ended` is how many of the batch's keys have ended so far."""
        now, most = time.monotonic(), 0.0
        for clock, before in list(self._used.items()):
            with suppress(OSError):  # The thread has ended.
                self._used[clock] = time.clock_gettime(clock)
                most = max(most, self._used[clock] - before)
        elapsed = now - self._looked
        if most > (_LONG_COMPUTATION if ended == self._ended else _BUSY_SHARE * elapsed):
            self._credit = min(_LONGEST_PAUSE, self._credit + elapsed)
        else:
            self._credit = max(0, self._credit - elapsed)
        self._looked, self._ended = now, ended
