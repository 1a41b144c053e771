"""A function in a process of its own. It is a fork, so that what the parent has imported costs nothing."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import NoReturn

import structlog

from ...failures import reported
from .reaper_main import signal_group

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_ORPHAN_GRACE = 3.0

log = structlog.get_logger()


class Fork:
    """Leads a process group, which ends with it, and ends when this process does, even by SIGKILL.

    The parent must have one thread, or the fork could inherit a lock that nobody will release.
    """

    def __init__(self, function: Callable[[], object], lifeline: "Lifeline") -> None:
        self._status: int | None = None
        _flush()
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)  # the parent's handlers are not for it
        try:
            self.pid = os.fork()
            if self.pid == 0:
                _live(function, lifeline)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    @property
    def returncode(self) -> int | None:
        """The exit status, or minus the fatal signal, or None while it runs."""
        if self._status is None:
            self._reap(os.WNOHANG)
        return self._status

    def terminate(self) -> None:
        if self._status is None:
            os.kill(self.pid, signal.SIGTERM)
            os.kill(self.pid, signal.SIGCONT)

    def kill(self) -> None:
        if self._status is None:
            os.kill(self.pid, signal.SIGKILL)
            self._reap(0)

    def _reap(self, options: int) -> None:
        pid, status = os.waitpid(self.pid, options)
        if pid:
            self._status = os.waitstatus_to_exitcode(status)
            signal_group(self.pid, signal.SIGKILL)


class Lifeline:
    """A pipe that only the parent keeps open for writing, so its end of file is the parent's death."""

    def __init__(self) -> None:
        self._reader, self._writer = os.pipe()
        self._parent = os.getpid()

    def close(self) -> None:
        os.close(self._reader)
        os.close(self._writer)

    def hold(self) -> None:
        """Call this in the fork."""
        os.close(self._writer)
        threading.Thread(target=self._end_with_parent, name="lifeline", daemon=True).start()

    def let_go(self) -> None:
        """Call this as the fork ends. With no parent, nobody else would end the rest of its group."""
        if os.getppid() != self._parent:
            signal_group(os.getpid(), signal.SIGKILL)

    def _end_with_parent(self) -> None:
        os.read(self._reader, 1)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(_ORPHAN_GRACE)
        self.let_go()


def result_of(function: Callable[[], bytes]) -> bytes | None:
    """Call a function in a fork, so that all that it opens or starts ends with it. None if the fork dies."""

    def answer() -> None:
        receiver.close()
        result = function()
        _flush()
        sender.send_bytes(result)

    receiver, sender = multiprocessing.Pipe(duplex=False)
    with closing(Lifeline()) as lifeline, receiver:
        with sender:
            fork = Fork(answer, lifeline)
        try:
            while not receiver.poll(0.1) and fork.returncode is None:  # Its own forks keep the pipe open.
                pass
            with suppress(EOFError):
                return receiver.recv_bytes() if receiver.poll() else None
            return None
        finally:
            fork.kill()


def _live(function: Callable[[], object], lifeline: Lifeline) -> NoReturn:
    """Never returns into the parent's code, whose clean-up would stop the parent's servers."""
    status = 1
    try:
        os.setsid()  # so that Ctrl-C reaches only the parent, which stops everything in order
        lifeline.hold()  # while the signals are blocked, so that its thread never takes one
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        status = reported(function, tell=log.error)
    except Exception:
        log.exception("crashed")
    finally:
        _flush()
        lifeline.let_go()
        os._exit(status)


def _flush() -> None:
    with suppress(OSError, ValueError):
        sys.stdout.flush()
        sys.stderr.flush()
