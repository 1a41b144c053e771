"""A child process that cannot outlive the process that started it."""

import atexit
import contextlib
import os
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Self

from ...model.errors import WireloomError
from . import reaper
from .reaper_main import signal_group


class Process:
    """A program in a process group of its own, started at once. Leaving a `with` block stops it.

    As in `subprocess`, `env` is the whole environment. Both output streams are appended to `log`, or
    inherited if there is none. `grace` is how many seconds the program gets to obey SIGTERM.
    """

    def __init__(
        self,
        name: str,
        argv: Sequence[str | Path],
        *,
        env: Mapping[str, str] | None = None,
        log: Path | None = None,
        cwd: Path | None = None,
        grace: float = 10.0,
    ) -> None:
        self.name = name
        self.log = log
        self.grace = grace
        command = [str(word) for word in argv]
        try:
            _check_runnable(command[0], env, cwd)
            with log.open("ab") if log else contextlib.nullcontext() as output:
                self._log_start = output.tell() if output else 0
                self._child = self._spawn(command, env, cwd, output)
        except OSError as error:
            raise WireloomError(f"cannot start {name}: {error}") from None
        _unfinished[self] = None

    def _spawn(
        self, command: list[str], env: Mapping[str, str] | None, cwd: Path | None, output: IO[bytes] | None
    ) -> subprocess.Popen[bytes]:
        return reaper.start_group(command, grace=self.grace, env=env, cwd=cwd, output=output)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def pid(self) -> int:
        """The program's own process id, which is also its group's."""
        return self._child.pid

    @property
    def returncode(self) -> int | None:
        """The exit status, or minus the fatal signal. Seeing that it has exited ends its orphans too."""
        if self._child.poll() is not None:
            self.kill()
        return self._child.returncode

    @property
    def running(self) -> bool:
        return self.returncode is None

    def stop(self) -> None:
        """Send the program SIGTERM, give it the grace period, then kill what is left of its group."""
        try:
            self._child.terminate()
            self._child.send_signal(signal.SIGCONT)  # A suspended process would not see the SIGTERM.
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._child.wait(self.grace)
        finally:  # A second Ctrl-C cuts the grace period short.
            self.kill()

    def kill(self) -> None:
        """Send the whole group SIGKILL."""
        if self in _unfinished:
            signal_group(self.pid, signal.SIGKILL)
            self._child.wait()
            reaper.forget_group(self.pid)
            _unfinished.pop(self, None)

    def output(self) -> str:
        """What has been written to the log since this process started."""
        if self.log is None:
            return ""
        with self.log.open("rb") as log:
            log.seek(self._log_start)
            return log.read().decode(errors="replace")


def _check_runnable(program: str, env: Mapping[str, str] | None, cwd: Path | None) -> None:
    located = os.path.join(cwd or "", program) if os.sep in program else program
    if shutil.which(located, path=os.pathsep.join(os.get_exec_path(env))) is None:
        raise FileNotFoundError(f"{program} is not installed, or not executable")


def _stop_unfinished() -> None:
    # Newest first, since later processes tend to need earlier ones while they shut down.
    for process in reversed(list(_unfinished)):
        process.stop()


_unfinished: dict[Process, None] = {}  # An ordered set.
atexit.register(_stop_unfinished)
os.register_at_fork(after_in_child=_unfinished.clear)
