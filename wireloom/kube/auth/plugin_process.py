"""The process of an exec plugin: bounded in time and output, and ended together with its children."""

import atexit
import os
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

LARGEST_OUTPUT = 1 << 20
_KEPT_OF_STDERR = 8 << 10
_GLANCE = 0.01  # between looks at a process that has closed its stdout

_running: set["subprocess.Popen[bytes]"] = set()
# A fork waits for this lock. If it copied a pipe of a plugin that is starting, that pipe would never end.
_lock = threading.RLock()


@dataclass(repr=False)
class Outcome:
    status: int | None = None  # None if we ended the process
    stdout: bytes = b""
    stderr: bytes = b""  # the end of it
    is_stderr_cut: bool = False


def run(command: Sequence[str], env: Mapping[str, str], timeout: float, *, share_stderr: bool) -> Outcome:
    """Raises OSError if the command cannot start."""
    with _lock:
        process = subprocess.Popen(
            command,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=None if share_stderr else subprocess.PIPE,
            process_group=0,
        )
        _running.add(process)
    with process:
        try:
            return _follow(process, time.monotonic() + timeout)
        finally:
            with _lock:
                _running.remove(process)
                _kill(process)


def _follow(process: "subprocess.Popen[bytes]", deadline: float) -> Outcome:
    """The end of stderr is not awaited, since a helper that the plugin leaves running may keep it open."""
    outcome, has_stdout = Outcome(), True
    with selectors.DefaultSelector() as selector:
        for pipe in filter(None, (process.stdout, process.stderr)):
            selector.register(pipe, selectors.EVENT_READ)
        while outcome.status is None and len(outcome.stdout) <= LARGEST_OUTPUT:
            if (left := deadline - time.monotonic()) <= 0:
                break
            if not has_stdout:
                with _lock:
                    outcome.status = process.poll()
                left = _GLANCE if outcome.status is None else 0
            for key, _ in selector.select(left):
                if not (chunk := os.read(key.fd, LARGEST_OUTPUT)):
                    selector.unregister(key.fileobj)
                    has_stdout &= key.fileobj is not process.stdout
                elif key.fileobj is process.stdout:
                    outcome.stdout += chunk
                else:
                    outcome.is_stderr_cut |= len(outcome.stderr) + len(chunk) > _KEPT_OF_STDERR
                    outcome.stderr = (outcome.stderr + chunk)[-_KEPT_OF_STDERR:]
    return outcome


def _kill(process: "subprocess.Popen[bytes]") -> None:
    """A plugin is often a script with children. Their group's number is ours until the plugin is reaped."""
    if process.returncode is None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


@atexit.register
def _kill_all() -> None:
    """Plugins run on daemon threads and in groups of their own, so neither an exit nor Ctrl-C ends them."""
    if _running:
        _lock.acquire()  # It is kept, so that no plugin which waits for its turn starts now.
        for process in _running:
            _kill(process)


def _forget_parents() -> None:
    _running.clear()
    _lock.release()


os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_forget_parents)
