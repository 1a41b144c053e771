"""A child of this process, and how it is waited for."""

import atexit
import contextlib
import os
import select
import sys
import threading
from typing import Self

from . import reaper
from .reaper_main import ProcessGroup, stop_all


class Child(ProcessGroup):
    """A child that leads a process group. Leaving a `with` block stops it, and so does this process's exit.

    The kernel gives out neither a process's id nor its group's again until the process is reaped. So only
    `kill` reaps, after it has signalled the group, and from then on no signal is sent.
    """

    def __init__(self, pid: int, grace: float) -> None:
        super().__init__(pid, grace)
        self._status: int | None = None
        self._lock = threading.RLock()
        _unreaped[self] = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def returncode(self) -> int | None:
        """The exit status, or minus the fatal signal. Seeing that it has exited ends its orphans too."""
        with self._lock:
            if not self._is_ours() or self._has_exited():
                self.kill()
            return self._status

    @property
    def running(self) -> bool:
        return self.returncode is None

    def send_signal(self, number: int, *, to_group: bool = False) -> bool:
        with self._lock:
            return super().send_signal(number, to_group=to_group)

    def stop(self) -> None:
        """Send the child SIGTERM, give it the grace period, then kill what is left of its group."""
        stop_all([self])

    def kill(self) -> None:
        """Send the whole group SIGKILL, and reap the child."""
        with self._lock:
            if self in _unreaped:
                super().kill()
                with contextlib.suppress(ChildProcessError):
                    self._has_exited(wait=True)  # so that the child cannot register after it is forgotten
                reaper.forget_group(self.pid)
                del _unreaped[self]
                self._status = 0  # as in `subprocess`, if other code has reaped it and taken the status
                with contextlib.suppress(ChildProcessError):
                    self._status = self._reap()

    def _is_ours(self) -> bool:
        if self in _unreaped:
            with contextlib.suppress(ChildProcessError):  # Other code has reaped it.
                self._has_exited()
                return True
        return False

    def _has_exited(self, *, wait: bool = False) -> bool:
        return has_exited(self.pid, wait=wait)

    def _reap(self) -> int:
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])


def has_exited(pid: int, *, wait: bool = False) -> bool:
    """Whether a child has exited. Unlike `os.waitpid`, this does not reap it."""
    if sys.platform == "darwin":  # It has no `os.waitid` before Python 3.13.
        with contextlib.closing(select.kqueue()) as queue:  # A zombie gives an error event at once.
            on_exit = select.kevent(pid, select.KQ_FILTER_PROC, fflags=select.KQ_NOTE_EXIT)
            return bool(queue.control([on_exit], 1, None if wait else 0))
    return os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT | (0 if wait else os.WNOHANG)) is not None


def _stop_unreaped() -> None:
    # Newest first, since later processes tend to need earlier ones while they shut down.
    for child in reversed(list(_unreaped)):
        child.stop()


_unreaped: dict[Child, None] = {}  # an ordered set
atexit.register(_stop_unreaped)
os.register_at_fork(after_in_child=_unreaped.clear)
