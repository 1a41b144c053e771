"""Everything that the demo runs: servers, Wireloom's processes and a folder."""

import contextlib
import os
import sys
from collections.abc import Callable, Sequence
from typing import Self, TypeVar

from ...local import LocalFleet, Process, RedisServer, wait_until
from ...local.process import reaper
from ...model.errors import WireloomError
from ...store import Store
from .clusters import EXAMPLE, Cluster
from .flower import Flower

T = TypeVar("T")

HOME, MEMBERS = "mgmt", ("edge1", "edge2")
RINGS = {"edge1": "canary", "edge2": "production"}  # each member's label `ring`
APP = EXAMPLE / "widget.py"
WIRELOOM = (sys.executable, "-P", "-m", "wireloom")  # With -P, no file in the working folder hides a module.
FOREIGN_VARIABLES = ("WIRELOOM_", "CELERY_", "FLOWER_", "KUBECONFIG")  # the user's own, by prefix

_INSTALLATION = "demo"
_START_TIMEOUT = 120.0
_LOG_TAIL_LINES = 20


class Demo:
    """Starts the demo's servers and processes, and waits on them. All end with the `with` block."""

    store: Store
    settings: dict[str, str]  # the variables that lead a command to this demo

    def __init__(self) -> None:
        self.clusters: dict[str, Cluster] = {}
        self.workers: list[Process] = []
        self.bad_worker: Process | None = None
        self.flower = Flower()
        self._processes: list[Process] = []
        self._cleanup = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self.folder = reaper.make_folder("demo")
        self._cleanup.callback(reaper.remove_folder, self.folder)
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def start_servers(self) -> None:
        for cluster in self._start_clusters(HOME, *MEMBERS):
            cluster.install_crd()
        for cluster in self.clusters.values():
            self.wait(cluster.serves_widgets, f"{cluster.name} to serve Widgets")

    def _start_clusters(self, *names: str) -> list[Cluster]:
        redis = self._cleanup.enter_context(RedisServer())
        self.store = Store(redis.url, _INSTALLATION)
        self._cleanup.callback(self.store.connection.close)
        self.store.queue.open_now()
        for server in self._cleanup.enter_context(LocalFleet(names)):
            cluster = self.clusters[server.name] = Cluster(server)
            self._cleanup.callback(cluster.close)
        self.settings = {
            "WIRELOOM_REDIS": redis.url,
            "WIRELOOM_INSTALLATION": _INSTALLATION,
            "WIRELOOM_KUBECONFIG": str(self.clusters[HOME].kubeconfig),
        }
        return list(self.clusters.values())

    def start_wireloom(self) -> None:
        flower = {"WIRELOOM_BASIC_AUTH": self.flower.login}
        self._start("flower", "flower", "--port", str(self.flower.port), variables=flower)
        stages = "--rollout-stage=ring=canary", "--rollout-bake=10"
        roles = self._start("watcher", "watcher", str(APP), *stages), self._start("scheduler", "scheduler")
        self.wait_alive(*roles, self.add_worker(), self.add_worker())
        self.wait(self.flower.is_up, f"Flower to answer at {self.flower.url}")

    def add_worker(self) -> Process:
        name = f"worker-{len(self.workers) + 1}"
        self.workers.append(self._start(name, "worker", str(APP), "--rollout-revision=v1"))
        return self.workers[-1]

    def release_with_typo(self, revision: str) -> Process:
        """Start a worker whose copy of the example misspells a field."""
        (app := self.folder / APP.name).write_text(APP.read_text().replace('["size"]', '["sise"]'))
        flags = f"--rollout-revision={revision}", "--concurrency=1"
        return self._start(f"worker-{revision}", "worker", str(app), *flags)

    def run(self, *args: str) -> str:
        """Run a command to its end, and return what it printed."""
        command = self._start(args[0], *args)
        self._processes.remove(command)
        self.wait(lambda: not command.running, f"`wireloom {' '.join(args)}` to end")
        if command.returncode:
            raise WireloomError(f"`wireloom {' '.join(args)}` failed: {command.output()}")
        return command.output().strip()

    def busy_worker(self) -> Process | None:
        """A worker that has claimed a task and not yet finished it."""
        snapshot = self.store.queue.snapshot()
        claimants = {ticket.worker for ticket in snapshot.tickets}
        busy = {worker.pid for worker in snapshot.workers if worker.id in claimants}
        return next((worker for worker in self.workers if worker.pid in busy), None)

    def kill(self, process: Process) -> None:
        self._processes.remove(process)
        process.kill()

    def wait_alive(self, *processes: Process) -> None:
        def announced() -> bool:
            return {one.pid for one in processes} <= {one.pid for one in self.store.heartbeats.alive()}

        self.wait(announced, f"{', '.join(process.name for process in processes)} to start")

    def wait(self, check: Callable[[], T | None], what: str, timeout: float = _START_TIMEOUT) -> T:
        """Like `wait_until`, but it gives up at once if one of our processes has ended."""

        def check_while_running() -> T | None:
            for process in self._processes:
                if not process.running:
                    raise WireloomError(f"{process.name} ended with status {process.returncode}")
            return check()

        return wait_until(check_while_running, timeout=timeout, what=what)

    def log_tails(self) -> dict[str, list[str]]:
        """The last log lines of the processes that have ended by themselves or, if none has, of all."""
        suspects = [process for process in self._processes if not process.running] or self._processes
        return {process.name: process.output().splitlines()[-_LOG_TAIL_LINES:] for process in suspects}

    def _environment(self) -> dict[str, str]:
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(FOREIGN_VARIABLES)}
        # A killed process leaves its temporary files behind, so they go where we clean up.
        return inherited | self.settings | {"WIRELOOM_LOG_FORMAT": "text", "TMPDIR": str(self.folder)}

    def _start(
        self,
        name: str,
        *args: str,
        variables: dict[str, str] | None = None,
        within: Sequence[str] = (),
        grace: float = 0,  # The clusters go too, so no run is worth finishing.
    ) -> Process:
        process = Process(
            name,
            [*within, *WIRELOOM, *args],
            env=self._environment() | (variables or {}),
            log=self.folder / f"{name}.log",
            cwd=self.folder,
            grace=grace,
        )
        self._cleanup.callback(process.stop if grace else process.kill)
        self._processes.append(process)
        return process
