"""A large fleet on two watchers and one Redis. The home cluster is real, and the members are SIMULATED."""

import itertools
import time
from functools import partial

import psutil

from .cluster import fresh_cluster
from .contenders import OPERATORS, cached, memory_mb
from .figures import Figures, Sample, alternate
from .growth import LINEAR
from .manifests import POD, kubeconfig_secret
from .probe import P99, percentiles
from .roles import Roles, installed
from .simulator import PODS, Members, simulated

_SYNC = "Start and sync (s)"
_MEMORY = "Memory of all processes (MB)"
_THREADS = "Threads of a watcher"
_IDLE = "Idle load (% of a core)"
_BESIDE = "Beside a busy cluster"
_MINUTE = 60


def grow(runs: int, scale: float) -> Figures:
    small, large = max(2, round(100 * scale)), max(20, round(1_000 * scale))
    contenders = {
        f"{count:,} clusters": partial(_measure, count, scale, in_service=count == large)
        for count in (small, large)
    }
    figures = alternate(f"Simulated clusters of {PODS} Pods", runs, contenders)
    fleet = list(contenders)[-1]
    figures.expect(f"{fleet}: idle load (% of a core)", figures.median(fleet, _IDLE), at_most=10)
    figures.expect(f"{fleet}: threads of a watcher", figures.median(fleet, _THREADS), at_most=100)
    figures.expect(
        f"{fleet}: p99 beside a busy one (ms)", figures.median(fleet, f"{_BESIDE}, {P99}"), at_most=1000
    )
    figures.expect("Ten times the clusters: time (x)", figures.ratio(_SYNC), at_most=LINEAR)
    figures.expect("Ten times the clusters: memory (x)", figures.ratio(_MEMORY), at_most=LINEAR)
    return figures


def _measure(count: int, scale: float, *, in_service: bool) -> Sample:
    names = [f"c{number}" for number in range(count)]
    with (
        fresh_cluster() as home,
        simulated("benchmarks.simulator") as members,
        installed(home, OPERATORS / "answering.py") as roles,
    ):
        home.create(kubeconfig_secret(name, members.kubeconfig(name)) for name in names)
        began = time.monotonic()
        watchers = roles.start("watcher", "watcher", "scheduler", "worker")[:2]
        roles.wait_until(lambda: _ready(roles) == count + 1, "every cluster")
        sample = {_SYNC: time.monotonic() - began}
        if any(cached(roles.store, POD, name) != PODS for name in names):
            raise RuntimeError("a cluster is ready without its Pods")
        roles.wait_until_idle()
        sample[_MEMORY] = sum(map(memory_mb, [*roles.processes, roles.redis.process]))
        sample["Of that, Redis's (MB)"] = memory_mb(roles.redis.process)
        if not in_service:
            return sample
        steady = time.monotonic() + _MINUTE * min(1, scale)  # by when watches are renewed at their usual rate
        sample |= _latencies(roles, members, names, max(10, round(100 * scale)))
        roles.wait_until_idle()
        time.sleep(max(0, steady - time.monotonic()))
        sample[_IDLE] = _idle_load(roles, _MINUTE * min(1, scale))
        sample[_THREADS] = max(psutil.Process(one.pid).num_threads() for one in watchers)
        return sample


def _idle_load(roles: Roles, seconds: float) -> float:
    cpu, began = roles.cpu_seconds(), time.monotonic()
    time.sleep(seconds)
    return 100 * (roles.cpu_seconds() - cpu) / (time.monotonic() - began)


def _latencies(roles: Roles, members: Members, names: list[str], changes: int) -> Sample:
    """Each change is in another cluster, so a worker often has to connect first."""
    busy, *others = names
    asked = itertools.cycle(others)

    def measure(title: str) -> Sample:
        latencies = [members.ask(f"/ask/{next(asked)}") for _ in range(changes)]
        return {f"{title}, {name}": value for name, value in percentiles(latencies).items()}

    def is_stormy() -> bool:
        return all("annotations" in pod["metadata"] for pod in roles.store.caches.objects(busy, "v1/Pod"))

    quiet = measure("Change to first write")
    with members.post(f"/storm/{busy}"):
        roles.wait_until(is_stormy, "the busy cluster's changes")
        return quiet | measure(_BESIDE)


def _ready(roles: Roles) -> int:
    return sum(health.ready for health in roles.store.registry.health().values())
