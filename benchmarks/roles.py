"""An installation whose roles are separate processes, so that a benchmark can stop or count each."""

import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from wireloom.local import Process, RedisServer, wait_until
from wireloom.store import Store

from .cluster import PATIENCE, Cluster
from .contenders import cpu_seconds, environment
from .manifests import NAMESPACE


class Roles:
    """Starts a Redis and role processes for one home cluster, which stop when `stack` closes."""

    def __init__(
        self, stack: ExitStack, home: Cluster, app: Path | str | None, variables: dict[str, str]
    ) -> None:
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="wireloom-benchmark-")))
        self.redis = stack.enter_context(RedisServer())
        self.store = Store(self.redis.url, "wireloom")
        self.store.queue.open_now()  # as `wireloom run` does for a Redis of its own
        self.processes: list[Process] = []
        self._stack = stack
        self._apps = [app] if app else []
        self.environment = environment(
            home, WIRELOOM_REDIS=self.redis.url, WIRELOOM_SECRET_NAMESPACE=NAMESPACE, **variables
        )

    def launch(self, command: str, *arguments: str) -> Process:
        name = f"{command}-{len(self.processes)}"
        argv = [sys.executable, "-m", "wireloom", command, *map(str, self._apps), *arguments]
        process = Process(name, argv, env=self.environment, log=self.folder / name, cwd=self.folder)
        self._stack.callback(process.kill)
        self.processes.append(process)
        return process

    def start(self, *roles: str) -> list[Process]:
        """Returns once each has announced itself."""
        started = [self.launch(role) for role in roles]
        pids = {process.pid for process in started}
        self.wait_until(lambda: pids <= {one.pid for one in self.store.heartbeats.alive()}, "the roles")
        return started

    def wait_until(self, check: Callable[[], object], what: str) -> None:
        def is_done() -> object:
            for process in self.processes:
                if process.returncode not in (None, 0, -signal.SIGKILL):
                    raise RuntimeError(f"{process.name} ended:\n{process.output()[-3000:]}")
            return check()

        wait_until(is_done, timeout=PATIENCE, what=what)

    def wait_until_idle(self) -> None:
        def is_idle() -> bool:
            snapshot = self.store.queue.snapshot()
            return bool(snapshot.workers) and not (snapshot.sub_queues or snapshot.tickets)

        self.wait_until(is_idle, "the queue to empty")

    def waiting(self) -> int:
        return sum(line.depth for line in self.store.queue.snapshot().sub_queues)

    def cpu_seconds(self) -> float:
        """Of all that still run, and of Redis."""
        return sum(cpu_seconds(one) for one in (*self.processes, self.redis.process) if one.running)

    def redis_bytes(self) -> int:
        """What its allocator has handed out, less the buffers of clients."""
        with self.store.connection.commands() as redis:
            memory = redis.info("memory")
        return int(memory["used_memory"] - memory["mem_clients_normal"])


@contextmanager
def installed(home: Cluster, app: Path | str | None, **variables: str) -> Iterator[Roles]:
    with ExitStack() as stack:
        yield Roles(stack, home, app, variables)


@contextmanager
def frozen(process: Process) -> Iterator[None]:
    process.send_signal(signal.SIGSTOP, to_group=True)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT, to_group=True)
