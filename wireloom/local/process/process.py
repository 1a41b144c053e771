"""A program in a child process."""

import contextlib
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

from ...model.errors import WireloomError
from . import reaper
from .child import Child


class Process(Child):
    """A program, which is started at once.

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
        command = [str(word) for word in argv]
        try:
            _check_runnable(command[0], env, cwd)
            with log.open("ab") if log else contextlib.nullcontext() as output:
                self._log_start = output.tell() if output else 0
                pid = self._spawn(command, grace, env, cwd, output)
        except OSError as error:
            raise WireloomError(f"cannot start {name}: {error}") from None
        super().__init__(pid, grace)

    def _spawn(
        self,
        argv: list[str],
        grace: float,
        env: Mapping[str, str] | None,
        cwd: Path | None,
        output: IO[bytes] | None,
    ) -> int:
        self._popen = reaper.start_group(argv, grace=grace, env=env, cwd=cwd, output=output)
        return self._popen.pid

    def _reap(self) -> int:
        return self._popen.wait()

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
