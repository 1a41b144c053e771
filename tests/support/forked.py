"""The `wireloom` command in a process of its own, forked from one that has done the imports.

Importing takes longer than most tests. The demo, the manual and the benchmarks start it cold.
"""

import atexit
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib.metadata import entry_points
from pathlib import Path

from support.kube import handshakes

from wireloom.cli import main
from wireloom.local import Process
from wireloom.local.process import reaper
from wireloom.local.process.child import has_exited

_ROOT = Path(__file__).parents[2]
_SERVER = multiprocessing.get_context("forkserver")
_SERVER.set_forkserver_preload(
    [
        *(
            f"wireloom.{name}"
            for name in (
                "cli.app",
                "local",
                "observability.flower.server",
                "observability.http_server",
                "scheduler",
                "watchers",
                "webhook",
                "workers",
            )
        ),
        *(f"celery.{name}" for name in ("apps.worker", "worker.consumer")),
        *(entry.module for entry in entry_points(group="wireloom.operators")),
    ]
)


class Forked(Process):
    """`errors` is a file for stderr, if that is not to go to the log.

    The fork server reaps its children at once, which would free their ids while we may still signal them. So
    its child only stands between: it forks the command, and reaps that when it is told to.
    """

    def __init__(self, name, args, *, errors=None, **options):
        self._errors = errors
        super().__init__(name, [sys.executable, *args], **options)

    def _spawn(self, argv, grace, env, cwd, output):
        plan = argv[1:], dict(env or os.environ), cwd, self.log, self._errors or self.log
        self._parent, theirs = _SERVER.Pipe()
        with theirs:
            _SERVER.Process(target=_be_the_parent, args=(theirs, *plan)).start()
        pid = self._parent.recv()
        reaper._reaper.tell("group", pid, grace)
        return pid

    def _has_exited(self, *, wait=False):
        return self._parent.poll(None if wait else 0)

    def _reap(self):
        with self._parent:
            self._parent.recv()
            self._parent.send("reap")
            return self._parent.recv()


def run(*args, env=None, cwd=None, timeout=180):
    """As `subprocess.run` with `capture_output` and `text`."""
    with tempfile.TemporaryDirectory() as folder:
        out, errors = Path(folder, "out"), Path(folder, "errors")
        with Forked("wireloom", args, env=env, cwd=cwd, log=out, errors=errors, grace=0) as process:
            if not process._parent.poll(timeout):
                raise subprocess.TimeoutExpired(args, timeout)
        return subprocess.CompletedProcess(args, process.returncode, out.read_text(), errors.read_text())


def _be_the_parent(connection, *plan):
    if (pid := os.fork()) == 0:
        _become_wireloom(connection, *plan)  # which ends with SystemExit
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for pytest, which then stops the command.
    has_exited(pid, wait=True)
    with suppress(EOFError, OSError):  # pytest has been killed
        connection.send("exited")
        connection.recv()
        connection.send(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def _become_wireloom(connection, args, env, cwd, out, errors):
    for number, path in (1, out), (2, errors):
        with open(path, "ab") as file:
            os.dup2(file.fileno(), number)
    os.setsid()
    connection.send(os.getpid())
    connection.close()
    os.chdir(cwd or ".")
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    not_pytests = [path for path in sys.path if not Path(path).is_relative_to(_ROOT / "tests")]
    sys.path[:] = [*filter(None, env.get("PYTHONPATH", "").split(os.pathsep)), *not_pytests]
    sys.argv = ["wireloom", *args]
    handshakes.use_p256()
    try:
        main()
    finally:
        atexit._run_exitfuncs()
