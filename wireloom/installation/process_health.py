"""Whether a role makes progress, and by when it must have ended."""

import ctypes
import faulthandler
import mmap
import signal
import sys
import time

from ..store.membership.heartbeats import LIFETIME

STALL = 30.0  # a loop that has not come round for this long is stuck
_LONGEST_START = 120.0


class _Moments(ctypes.Structure):
    """On the monotonic clock, which all processes of a machine share. Zero is never."""

    _fields_ = tuple(
        (name, ctypes.c_double) for name in ("born", "progressed", "announced", "found_no_pool", "stop_by")
    )


class ProcessHealth:
    """A role's liveness, readiness and shutdown deadline.

    It is in shared memory, so that a worker's pool and the parent of a role see the same.
    """

    def __init__(self, grace: float) -> None:
        self.grace = grace
        self._at = _Moments.from_buffer(mmap.mmap(-1, ctypes.sizeof(_Moments)))
        self._at.born = time.monotonic()

    def begin(self) -> None:
        """From here on, a stop signal ends this process within the grace period."""
        self._at.born = time.monotonic()
        self._at.progressed = self._at.announced = self._at.found_no_pool = self._at.stop_by = 0
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._stop)

    def _stop(self, number: int, _frame: object) -> None:
        if not self._at.progressed:  # The process is still starting, and has no work to finish.
            raise SystemExit(0)
        if not self.is_stopping:
            self._at.stop_by = time.monotonic() + self.grace
            # The last resort needs no interpreter lock, and prints where each thread was.
            faulthandler.dump_traceback_later(self.grace, exit=True, file=sys.__stderr__ or sys.stderr)
        elif number == signal.SIGINT:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

    @property
    def is_stopping(self) -> bool:
        return bool(self._at.stop_by)

    @property
    def time_left(self) -> float:
        return float(self._at.stop_by - time.monotonic()) if self.is_stopping else float("inf")

    def progressed(self) -> None:
        """The role's loop has come round. Waiting for Redis counts, since a restart would not help."""
        self._at.progressed = time.monotonic()

    def announced(self) -> None:
        """The role has told Redis that it takes work."""
        self._at.announced = time.monotonic()

    def found_pool(self, *, is_ready: bool) -> None:
        """A worker has looked whether any process of its pool can run keys."""
        self._at.found_no_pool = 0 if is_ready else time.monotonic()

    def liveness_problem(self) -> str:
        """Why the process should be restarted, if it should."""
        silence = time.monotonic() - (self._at.progressed or self._at.born)
        if self.is_stopping or silence < (STALL if self._at.progressed else _LONGEST_START):
            return ""
        return f"has made no progress for {silence:.0f} s"

    def readiness_problem(self) -> str:
        """Why the process takes no work now, if it does not."""
        if self.is_stopping:
            return "is stopping"
        if self._at.found_no_pool:
            # The cause stays in the log, since a probe needs no login and an error may quote a password.
            return "has no process that can run keys: if one has failed to start, the log says why"
        if not self._at.announced:
            return "is starting"
        silence = time.monotonic() - self._at.announced
        return f"has not reported to Redis for {silence:.0f} s" if silence > LIFETIME else ""
