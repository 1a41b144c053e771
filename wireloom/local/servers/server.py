"""What the local servers share: a port, a private folder, and starting until ready."""

import abc
import http.client
import os
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, Self

from ...model.errors import UsageError, WireloomError
from .. import ports
from ..process import reaper
from ..process.process import Process
from ..waiting import wait_until
from . import programs

_START_TIMEOUT = 120.0
_PORT_ATTEMPTS = 5
_LOG_TAIL_LINES = 15


class Server(abc.ABC):
    """A server on loopback. `with` starts it, and at the end stops it and removes its files.

    In between, `stop` and `start` keep its port, files and credentials. `extra_args` may be changed
    for the next start.
    """

    program: ClassVar[str]
    grace: ClassVar[float] = 5.0

    def __init__(self, title: str, extra_args: Sequence[str]) -> None:
        self.extra_args = list(extra_args)
        self.folder = reaper.make_folder(self.program)
        self._title = title
        self._process: Process | None = None
        self._port_is_known_to_clients = False
        self._choose_ports()

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def process(self) -> Process:
        """The process of the latest start."""
        if self._process is None:
            raise UsageError(f"{self._title} has not been started: call start(), or use it in `with`")
        return self._process

    def start(self) -> Process:
        """Start the server, unless it is running, and wait until it is ready."""
        self.launch()
        try:
            self._wait_until_ready()
        except BaseException:
            self.process.kill()
            raise
        self._port_is_known_to_clients = True
        return self.process

    def launch(self) -> None:
        """Do the first half of `start`, so that several servers can boot side by side."""
        if self._process is not None and self._process.running:
            return
        if not self.folder.exists():
            raise UsageError(f"{self._title} is closed and its files are gone: make a new one")
        self._process = Process(
            self._title,
            self._command(),
            env=self._environment(),
            log=self.folder / "log",
            cwd=self.folder,
            grace=self.grace,
        )

    def stop(self) -> None:
        if self._process is not None:
            self._process.stop()

    def close(self) -> None:
        """Stop for good, and remove the data and credentials."""
        try:
            self.stop()
        finally:
            reaper.remove_folder(self.folder)

    @abc.abstractmethod
    def _prepare(self) -> list[str]:
        """Write the files that this start needs, and return the program's arguments."""

    @abc.abstractmethod
    def _is_ready(self) -> bool:
        """Whether this very server answers, and not another that won the port. May raise `OSError`."""

    def _command(self) -> list[str | Path]:
        return [programs.find(self.program), *self._prepare(), *self.extra_args]

    def _choose_ports(self) -> None:
        self.port = ports.free_port()

    def _environment(self) -> dict[str, str]:
        return dict(os.environ)

    def _wait_until_ready(self) -> None:
        attempts = 1
        while True:
            try:
                wait_until(self._ready_or_exited, timeout=_START_TIMEOUT, what=f"{self._title} to be ready")
            except WireloomError as error:
                raise self._with_log(str(error)) from None
            if self.process.running:
                return
            if "address already in use" not in self.process.output().lower():
                raise self._with_log(f"{self._title} exited at start with status {self.process.returncode}")
            if self._port_is_known_to_clients or attempts == _PORT_ATTEMPTS:
                raise self._with_log(f"{self._title} cannot start: another program has port {self.port}")
            attempts += 1
            self._choose_ports()
            self.launch()

    def _ready_or_exited(self) -> bool:
        try:
            return not self.process.running or self._is_ready()
        except (OSError, http.client.HTTPException):
            return False

    def _with_log(self, problem: str) -> WireloomError:
        tail = self.process.output().strip().splitlines()[-_LOG_TAIL_LINES:]
        return WireloomError("\n  ".join([f"{problem}. Its log ends:", *(tail or ["(empty)"])]))
