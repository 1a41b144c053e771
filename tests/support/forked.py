"""The `wireloom` command in a process of its own, forked from one that has done the imports.

Importing takes longer than most tests. The demo, the manual and the benchmarks start it cold.
"""

import atexit
import multiprocessing
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib.metadata import entry_points
from pathlib import Path

from wireloom.cli import main
from wireloom.local import Process, wait_until
from wireloom.local.process import reaper

_ROOT = Path(__file__).parents[2]
_SERVER = multiprocessing.get_context("forkserver")
_SERVER.set_forkserver_preload(
    [
        *(
            f"wireloom.{name}"
            for name in ("cli.app", "cli.flower_server", "scheduler", "watchers", "workers")
        ),
        *(f"celery.{name}" for name in ("apps.worker", "concurrency.prefork", "worker.consumer")),
        *(entry.module for entry in entry_points(group="wireloom.operators")),
    ]
)


class Forked(Process):
    """`errors` is a file for stderr, if that is not to go to the log."""

    def __init__(self, name, args, *, errors=None, **options):
        self._errors = errors
        super().__init__(name, [sys.executable, *args], **options)

    def _spawn(self, command, env, cwd, output):
        child = _Child(command[1:], dict(env or os.environ), cwd, self.log, self._errors or self.log)
        reaper._reaper.tell("group", child.pid, self.grace)
        return child


def run(*args, env=None, cwd=None, timeout=180):
    """As `subprocess.run` with `capture_output` and `text`."""
    with tempfile.TemporaryDirectory() as folder:
        out, errors = Path(folder, "out"), Path(folder, "errors")
        with Forked("wireloom", args, env=env, cwd=cwd, log=out, errors=errors, grace=0) as process:
            process._child.wait(timeout)
        return subprocess.CompletedProcess(args, process.returncode, out.read_text(), errors.read_text())


class _Child:
    """What `Process` uses of a `subprocess.Popen`."""

    def __init__(self, *plan):
        self._process = _SERVER.Process(target=_become_wireloom, args=plan)
        self._process.start()
        self.pid = self._process.pid
        wait_until(lambda: self.poll() is not None or self._leads_a_group(), timeout=120, what="a fork")

    def _leads_a_group(self):
        with suppress(ProcessLookupError):
            return os.getpgid(self.pid) == self.pid

    def poll(self):
        return self._process.exitcode

    returncode = property(poll)

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("wireloom", timeout)

    def terminate(self):
        self._process.terminate()

    def send_signal(self, number):
        with suppress(ProcessLookupError):
            if self.poll() is None:
                os.kill(self.pid, number)


def _become_wireloom(args, env, cwd, out, errors):
    for number, path in (1, out), (2, errors):
        with open(path, "ab") as file:
            os.dup2(file.fileno(), number)
    os.setsid()
    os.chdir(cwd or ".")
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    not_pytests = [path for path in sys.path if not Path(path).is_relative_to(_ROOT / "tests")]
    sys.path[:] = [*filter(None, env.get("PYTHONPATH", "").split(os.pathsep)), *not_pytests]
    sys.argv = ["wireloom", *args]
    try:
        main()
    finally:
        atexit._run_exitfuncs()
