"""Process groups, folders and cgroups that do not outlive this process, even if it is killed.

One helper process does the cleaning up (`reaper_main`). Linux's parent-death signal would not do:
it reaches no grandchildren, fires when the starting thread ends, and does not exist on macOS.
"""

import atexit
import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO

from . import reaper_main

# The child registers itself, through the pipe that it gets as standard input, and only then becomes
# the program. So there is no moment at which the parent's death would leave it unknown to the reaper.
_REGISTER_AND_EXEC = 'echo "[\\"group\\", $$, $1]" >&0 && shift && exec "$@" </dev/null'


class _Reaper:
    """This process's end of the pipe to the helper process, which starts at first use."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.helper: subprocess.Popen[bytes] | None = None

    def pipe(self) -> IO[bytes]:
        with self._lock:
            if self.helper is None or self.helper.poll() is not None:
                self.helper = subprocess.Popen(
                    [sys.executable, "-I", "-S", reaper_main.__file__],
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    cwd="/",
                    start_new_session=True,
                )
            assert self.helper.stdin is not None
            return self.helper.stdin

    def tell(self, *message: str | int) -> None:
        with contextlib.suppress(BrokenPipeError):
            self.pipe().write(_line(*message))

    def finish(self) -> None:
        """Clean up now, so that nothing is left by the time this process has exited."""
        if (helper := self._close_pipe()) is not None:
            helper.wait()

    def leave_to_parent(self) -> None:
        """A fork that kept the pipe open would hide its parent's death."""
        self._lock = threading.Lock()
        if (helper := self._close_pipe()) is not None:
            helper.returncode = 0  # It is not this process's child to wait for.

    def _close_pipe(self) -> subprocess.Popen[bytes] | None:
        helper, self.helper = self.helper, None
        if helper is not None and helper.stdin is not None:
            helper.stdin.close()
        return helper


def _line(*message: str | float) -> bytes:
    return json.dumps(message).encode() + b"\n"


_reaper = _Reaper()
atexit.register(_reaper.finish)
os.register_at_fork(after_in_child=_reaper.leave_to_parent)


def start_group(
    argv: Sequence[str],
    *,
    grace: float,
    env: Mapping[str, str] | None,
    cwd: Path | None,
    output: IO[bytes] | None,
) -> subprocess.Popen[bytes]:
    """Start a program as the leader of a new session and process group."""
    return subprocess.Popen(
        ["/bin/sh", "-c", _REGISTER_AND_EXEC, "wireloom", json.dumps(grace), *argv],
        stdin=_reaper.pipe(),
        stdout=output,
        stderr=output,
        env=env,
        cwd=cwd,
        start_new_session=True,
    )


def fork_group(*, grace: float) -> int:
    """As `os.fork`, but the fork leads a new session, so Ctrl-C reaches only the parent."""
    with open(os.dup(_reaper.pipe().fileno()), "wb", buffering=0) as pipe:  # A fork closes the original.
        if (pid := os.fork()) == 0:
            with contextlib.suppress(OSError):
                os.setsid()
                pipe.write(_line("group", os.getpid(), grace))
    return pid


@contextlib.contextmanager
def temporarily() -> Iterator[None]:
    """If the helper has to start for this block, it ends with it. For a process with one thread."""
    was_started = _reaper.helper is not None
    try:
        yield
    finally:
        if not was_started:
            _reaper.finish()


def forget_group(group: int) -> None:
    """Call this before the leader is reaped, after which its number can be given out again."""
    _reaper.tell("forget", group)


def make_folder(name: str) -> Path:
    """A temporary folder that only this user can read."""
    folder = tempfile.mkdtemp(prefix=f"wireloom-{name}-")
    _reaper.tell("folder", folder)
    return Path(folder)


def remove_folder(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    _reaper.tell("forget", str(folder))


def make_cgroup(path: Path) -> None:
    _reaper.tell("cgroup", str(path))
    path.mkdir()


def remove_cgroup(path: Path) -> None:
    if reaper_main.remove_cgroup(str(path)):
        _reaper.tell("forget", str(path))
