"""A function in a process of its own. It is a fork, so that what the parent has imported costs nothing."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

import structlog

from ...exit_status import reported
from . import reaper
from .child import Child

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_ORPHAN_GRACE = 3.0  # Once the parent has been killed, nobody waits for a clean stop.

log = structlog.get_logger()


class Fork(Child):
    """The parent must have one thread, or the fork could inherit a lock that nobody will release."""

    def __init__(self, function: Callable[[], object], grace: float = 0) -> None:
        _flush()
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)  # until the fork has its own handlers
        try:
            if (pid := reaper.fork_group(grace=min(grace, _ORPHAN_GRACE))) == 0:
                _run_and_exit(function)
            super().__init__(pid, grace)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def result_of(function: Callable[[], bytes], *, give_up: Callable[[], bool] | None = None) -> bytes | None:
    """Call a function in a fork, so that all that it opens or starts ends with it.

    None if the fork dies, or `give_up` becomes true first.
    """

    def answer() -> None:
        receiver.close()
        result = function()
        _flush()
        sender.send_bytes(result)

    receiver, sender = multiprocessing.Pipe(duplex=False)
    with reaper.temporarily(), receiver:
        with sender:
            fork = Fork(answer)
        try:
            while not receiver.poll(0.1) and fork.running:  # Its own forks keep the pipe open.
                if give_up and give_up():
                    return None
            with suppress(EOFError):
                return receiver.recv_bytes() if receiver.poll() else None
            return None
        finally:
            fork.kill()


def _run_and_exit(function: Callable[[], object]) -> NoReturn:
    """Never returns into the parent's code, whose clean-up would stop the parent's servers."""
    status = 1
    try:
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        status = reported(function, tell=log.error)
    except Exception:
        log.exception("crashed")
    finally:
        _flush()
        os._exit(status)


def _flush() -> None:
    with suppress(OSError, ValueError):
        sys.stdout.flush()
        sys.stderr.flush()
