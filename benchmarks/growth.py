"""What ten times the objects or the tracked reads cost, and whether memory stays flat under updates."""

import statistics
from contextlib import ExitStack
from functools import partial

import orjson
import psutil

from wireloom.api.cache_specs import cache_id
from wireloom.local import Process

from .backlog import MIRROR
from .cluster import Cluster, fresh_cluster, in_parallel
from .contenders import OPERATORS, cached, cpu_seconds
from .figures import Figures, Sample, alternate
from .manifests import CONFIG_MAP, NAMESPACE, POD, note
from .probe import probed_by_note
from .roles import Roles, installed

LINEAR = 12  # ten times the work, and a margin
FLAT = 1.1


def objects(runs: int, scale: float) -> Figures:
    """A controller declares Pods, so they are kept whole and indexed by every label."""
    time, redis, each, watcher = (
        "Listing them (s)",
        "Redis's memory (MB)",
        "Redis's memory a Pod (kB)",
        "The watcher's memory (MB)",
    )

    def measure(cluster: Cluster, count: int) -> Sample:
        with installed(cluster, OPERATORS / "answering.py") as roles:
            empty, cpu = roles.redis_bytes(), cpu_seconds(roles.redis.process)
            run = roles.launch("run")
            roles.wait_until(lambda: cached(roles.store, POD) == count, "every Pod")
            roles.wait_until_idle()
            used, cpu = roles.redis_bytes() - empty, cpu_seconds(roles.redis.process) - cpu
            listed = next(line for line in run.output().splitlines() if '"listed"' in line)
            sample = {
                time: orjson.loads(listed)["ms"] / 1000,
                watcher: _role_mb(roles, "watcher"),
                redis: used / 1e6,
                each: used / count / 1e3,
                "A Pod's JSON (kB)": len(orjson.dumps(next(roles.store.caches.objects("mgmt", "v1/Pod"))))
                / 1e3,
                "Redis's CPU a Pod, listed and run (µs)": cpu / count * 1e6,
            }
            run.stop()
            return sample

    with ExitStack() as stack:
        contenders = {}
        for count in (round(size * scale) for size in (1_000, 5_000, 10_000)):
            (cluster := stack.enter_context(fresh_cluster())).run_pods(count)
            contenders[f"{count:,} Pods"] = partial(measure, cluster, count)
        figures = alternate("Objects", runs, contenders)
    _, half, most = contenders
    figures.expect("Ten times the objects: time (x)", figures.ratio(time, most), at_most=LINEAR)
    figures.expect("Ten times the objects: Redis's memory (x)", figures.ratio(redis, most), at_most=LINEAR)
    # The smallest list has too few pages to use all of a watcher's buffers.
    growth = figures.median(most, watcher) / figures.median(half, watcher)
    figures.expect(f"A watcher's memory, from {half} to {most} (x)", growth, at_most=FLAT)
    figures.expect(each, figures.median(most, each), at_most=3)
    return figures


def reads(runs: int, scale: float) -> Figures:
    time, memory = "A run (ms)", "Redis's memory for its reads (kB)"
    counts = round(1_000 * scale), round(10_000 * scale)

    def measure(count: int) -> Sample:
        with installed(cluster, OPERATORS / "reading.py", READS=str(count)) as roles:
            run = roles.launch("run")
            probe.milliseconds(1)
            roles.wait_until_idle()
            milliseconds = statistics.median(probe.milliseconds(3))
            with roles.store.connection.commands() as redis:
                keys = roles.store.connection.keys.reads, roles.store.connection.keys.readers
                used = sum(redis.memory_usage(key, samples=0) for key in keys)
            run.stop()
            return {time: milliseconds, memory: used / 1e3}

    with fresh_cluster() as cluster, probed_by_note(cluster) as probe:
        cluster.create(note(f"n{number}") for number in range(max(counts)))
        contenders = {f"{count:,} reads": partial(measure, count) for count in counts}
        figures = alternate("Tracked reads", runs, contenders)
    figures.expect("Ten times the tracked reads: time (x)", figures.ratio(time), at_most=LINEAR)
    figures.expect("Ten times the tracked reads: memory (x)", figures.ratio(memory), at_most=LINEAR)
    return figures


def memory(runs: int, scale: float) -> Figures:
    """Each run is an installation with one worker slot. They watch the same updates, side by side."""
    count, updates = round(10_000 * scale), round(100_000 * scale)

    def update(numbers: range) -> None:
        def annotate(number: int) -> None:
            cluster.patch(CONFIG_MAP, f"n{number % count}", {"metadata": {"annotations": {"n": str(number)}}})

        in_parallel(annotate, numbers)
        last = cluster.client.get(CONFIG_MAP, NAMESPACE, f"n{numbers[-1] % count}")["metadata"]
        for roles in installations:
            roles.wait_until(partial(_has_reached, roles, int(last["resourceVersion"])), "the last update")
            roles.wait_until_idle()

    def sample(roles: Roles, changes: int) -> Sample:
        return {
            **{f"The {role}'s (MB)": _role_mb(roles, role) for role in ("watcher", "scheduler", "worker")},
            "Redis's (MB)": roles.redis_bytes() / 1e6,
            "Redis's CPU a change (µs)": cpu_since_last(roles.redis.process) / changes * 1e6,
        }

    def cpu_since_last(process: Process) -> float:
        before, spent[process.pid] = spent.get(process.pid, 0), cpu_seconds(process)
        return spent[process.pid] - before

    spent: dict[int, float] = {}
    with fresh_cluster() as cluster, ExitStack() as stack:
        cluster.create(note(f"n{number}") for number in range(count))
        installations = [stack.enter_context(installed(cluster, MIRROR)) for _ in range(runs)]
        for number, roles in enumerate(installations):
            roles.launch("run", "--concurrency=1", f"--lease-namespace=leases-{number}")
            roles.wait_until(partial(cached, roles.store, CONFIG_MAP), "every object")
            roles.wait_until_idle()
            cpu_since_last(roles.redis.process)
        figures = Figures(f"Memory, with {count:,} objects", {})
        for numbers in range(count), range(count, updates):
            update(numbers)
            figures.samples[f"After {numbers.stop:,} updates"] = [
                sample(one, len(numbers)) for one in installations
            ]
    growth = max(figures.ratio(measure) for measure in figures.measures if measure.endswith("(MB)"))
    figures.expect(f"Memory over {updates:,} updates, the most (x)", growth, at_most=FLAT)
    return figures


def _has_reached(roles: Roles, version: int) -> bool:
    wanted = cache_id(CONFIG_MAP, NAMESPACE)
    return any(
        one.cache == wanted and int(one.resource_version) >= version
        for one in roles.store.caches.states("mgmt")
    )


def _role_mb(roles: Roles, role: str) -> float:
    """Resident memory, since the share of a page that forks have in common changes with their number."""
    root = psutil.Process(next(one.pid for one in roles.store.heartbeats.alive() if one.role == role))
    return float(sum(one.memory_info().rss for one in [root, *root.children()])) / 1e6
