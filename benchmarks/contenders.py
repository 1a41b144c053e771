"""Starting an operator as its users would, and counting what all its processes use."""

import os
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from wireloom import Kind
from wireloom.local import Process, find, wait_until
from wireloom.model.kinds import type_name
from wireloom.store import Store

from .cluster import PATIENCE, Cluster

OPERATORS = Path(__file__).with_name("operators")


@dataclass(frozen=True)
class Contender:
    process: Process
    started: float  # on the monotonic clock
    installation: str
    folder: Path

    def wait_until(self, check: Callable[[], object], what: str) -> None:
        def is_done() -> object:
            if not self.process.running:
                raise RuntimeError(f"{self.process.name} ended:\n{self.process.output()[-3000:]}")
            return check()

        wait_until(is_done, timeout=PATIENCE, what=what)


def cpu_seconds(process: Process) -> float:
    return _total(process, lambda one: sum(one.cpu_times()[:4]))  # with children that have ended


def server_cpu(cluster: Cluster) -> float:
    return sum(cpu_seconds(server.process) for server in (cluster.server, cluster.server.etcd))


def memory_mb(process: Process) -> float:
    """Proportional set size where the system knows it, so that shared pages count once."""
    return _total(process, lambda one: getattr(info := one.memory_full_info(), "pss", info.rss)) / 1e6


def _total(process: Process, measure: Callable[[psutil.Process], float]) -> float:
    root, total = psutil.Process(process.pid), 0.0
    for one in [root, *root.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total += measure(one)
    return total


def cached(store: Store, kind: Kind, cluster: str = "mgmt") -> int | None:
    """How many objects the cache holds, once it has synced."""
    wanted = (type_name(kind), "synced")
    return next(
        (one.objects for one in store.caches.states(cluster) if (one.kind, one.status) == wanted), None
    )


def environment(cluster: Cluster, **variables: str) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("WIRELOOM_")}
    return inherited | {"KUBECONFIG": str(cluster.server.kubeconfig)} | variables


@contextmanager
def start(
    cluster: Cluster, module: str, arguments: Sequence[str | Path], **variables: str
) -> Iterator[Contender]:
    find("redis-server")  # a first download is no part of a start
    installation = f"benchmark-{uuid.uuid4().hex[:8]}"
    with tempfile.TemporaryDirectory(prefix="wireloom-benchmark-") as name:
        folder = Path(name)
        variables = environment(cluster, **{"WIRELOOM_INSTALLATION": installation} | variables)
        command = [sys.executable, "-m", module, "run", *arguments]
        started = time.monotonic()
        with Process(module, command, env=variables, log=folder / "log", cwd=folder) as process:
            yield Contender(process, started, installation, folder)


def kopf_arguments(operator: str) -> list[str | Path]:
    return ["--standalone", "--all-namespaces", "--quiet", OPERATORS / operator]
