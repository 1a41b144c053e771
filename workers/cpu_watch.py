"""Telling keys that compute from keys that wait. Threads only slow the first kind, as they share one GIL."""

import threading
import time
from contextlib import suppress
from pathlib import Path

_LONG_COMPUTATION = 0.004  # CPU seconds of one thread, between two looks in which no key has ended
_BUSY_SHARE = 0.6  # of the time between two looks
_LONGEST_PAUSE = 1.0


class CpuWatch:
    """A batch computes while its process is short of CPU, and one of its own threads has a part in that."""

    def __init__(self) -> None:
        self._used: dict[tuple[int, int], float] = {}  # by each thread's id and clock
        self._looked, self._process_used, self._ended = time.monotonic(), time.process_time(), 0
        self._credit = 0.0  # how long a pause still counts as computing

    @property
    def is_computing(self) -> bool:
        """A thread that has computed for long may get no CPU for a while, if the machine is busy."""
        return self._credit > 0

    def add_this_thread(self) -> None:
        if hasattr(time, "pthread_getcpuclockid"):
            clock = time.pthread_getcpuclockid(threading.get_ident())
            self._used.setdefault((threading.get_native_id(), clock), time.thread_time())
        else:  # macOS has only the clock of the whole process.
            self._used.setdefault((0, time.CLOCK_PROCESS_CPUTIME_ID), time.process_time())

    def look(self, ended: int) -> None:
        """`ended` is how many of the batch's keys have ended so far."""
        now, process_used = time.monotonic(), time.process_time()
        elapsed, (most, thread) = now - self._looked, self._busiest()
        busy = _BUSY_SHARE * elapsed
        has_part = most > (_LONG_COMPUTATION if ended == self._ended else busy)
        if has_part and (process_used - self._process_used) * _slowdown(thread) > busy:
            self._credit = min(_LONGEST_PAUSE, self._credit + elapsed)
        else:
            self._credit = max(0, self._credit - elapsed)
        self._looked, self._process_used, self._ended = now, process_used, ended

    def _busiest(self) -> tuple[float, int]:
        """The most CPU seconds that a thread has used since the last look, and its id."""
        busiest = 0.0, 0
        for (thread, clock), before in list(self._used.items()):
            with suppress(OSError):  # The thread has ended.
                used = self._used[thread, clock] = time.clock_gettime(clock)
                busiest = max(busiest, (used - before, thread))
        return busiest


def _slowdown(thread: int) -> float:
    """How many times as long a thread has wanted a CPU as it has had one, since the machine is busy."""
    with suppress(OSError, ValueError, ZeroDivisionError):
        running, waiting, *_ = map(int, Path(f"/proc/self/task/{thread}/schedstat").read_bytes().split())
        return 1 + waiting / running
    return 2
