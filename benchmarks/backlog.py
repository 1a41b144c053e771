"""Keys that need no write: how fast they pass, what they cost a change, and what more workers add."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import orjson
import psutil

from wireloom.api.cache_specs import cache_id
from wireloom.local import Process, RedisServer, wait_until
from wireloom.store import Store

from .cluster import PATIENCE, Cluster, fresh_cluster
from .contenders import OPERATORS, cached, cpu_seconds, environment
from .figures import Contenders, Figures, Sample, alternate
from .manifests import CONFIG_MAP, NAMESPACE, note
from .probe import P99, percentiles, probed_by_note
from .roles import Roles, installed

MIRROR = OPERATORS / "mirror.py"
RATE = "Keys a second"
_WORKERS = (1, 2, 4, 8)


def resync(runs: int, scale: float) -> Figures:
    count = round(50_000 * scale)

    def wireloom() -> Sample:
        writes, cpu, redis_cpu = cluster.writes_to("configmaps"), roles.cpu_seconds(), _redis_cpu(roles.redis)
        seconds = _resync(roles, count)
        sample = _rates(count, seconds, roles.cpu_seconds() - cpu, _redis_cpu(roles.redis) - redis_cpu)
        if cluster.writes_to("configmaps") != writes or writes < count:
            raise RuntimeError("a resync wrote to the API server")
        return sample

    with fresh_cluster() as cluster, _mirroring(cluster, _fill(cluster, count)) as roles:
        contenders: Contenders = {
            "A Celery task a key": partial(_task_per_key, cluster, count // 10),
            "Wireloom": wireloom,
        }
        figures = alternate(f"Resync {count:,} settled keys", runs, contenders)
    figures.expect(f"Resync {count:,} keys (x a task a key)", figures.ratio(RATE), at_least=15)
    return figures


def _task_per_key(cluster: Cluster, count: int) -> Sample:
    """Its rate does not depend on the count, so a tenth of the keys will do."""
    with RedisServer() as redis, Store(redis.url, "baseline").connection.commands() as client:
        names = [f"n{number}" for number in range(count)]
        client.hset("objects", mapping={name: orjson.dumps(note(name)) for name in names})
        command = [sys.executable, str(OPERATORS / "task_per_key.py")]
        variables = environment(cluster, REDIS_URL=redis.url)
        with (
            Process("worker", [*command, "work"], env=variables, log=redis.folder / "worker") as worker,
            Process("sender", [*command, "send"], env=variables, log=redis.folder / "sender") as sender,
        ):

            def total_cpu() -> float:
                return cpu_seconds(worker) + cpu_seconds(sender) + _redis_cpu(redis)

            def run(some: list[str]) -> float:
                client.delete("settled")
                began = time.monotonic()
                client.rpush("orders", orjson.dumps(some))
                wait_until(lambda: client.scard("settled") == len(some), timeout=PATIENCE, what="the tasks")
                return time.monotonic() - began

            run(names[:20])
            cpu, redis_cpu = total_cpu(), _redis_cpu(redis)
            return _rates(count, run(names), total_cpu() - cpu, _redis_cpu(redis) - redis_cpu)


def _rates(count: int, seconds: float, cpu: float, redis_cpu: float) -> Sample:
    return {
        RATE: count / seconds,
        "CPU a key (µs)": cpu / count * 1e6,
        "Of that, Redis's (µs)": redis_cpu / count * 1e6,
    }


def behind(runs: int, scale: float) -> Figures:
    backlog, edits = round(10_000 * scale), max(10, round(400 * scale))

    def quiet() -> Sample:
        roles.wait_until_idle()
        return percentiles(probe.milliseconds(edits))

    def busy() -> Sample:
        latencies = []
        for _ in range(edits):
            if roles.waiting() < backlog * 1.1:
                roles.store.queue.wake(work_items, "backlog", cause="resync")
            latencies += probe.milliseconds(1)
        return percentiles(latencies)

    with (
        fresh_cluster() as cluster,
        probed_by_note(cluster) as probe,
        _mirroring(cluster, _fill(cluster, 2 * backlog) + 1) as roles,
    ):
        probe.warm_up()
        routed = roles.store.caches.routed_items("mgmt", cache_id(CONFIG_MAP, NAMESPACE), "mirror")
        work_items = [item for item in routed if not item.endswith("/probe")]
        contenders = {"Quiet": quiet, f"Behind {backlog:,} keys or more": busy}
        figures = alternate("Change to first write", runs, contenders)
    figures.expect(f"A change behind {backlog:,} keys, p99 (x quiet)", figures.ratio(P99), at_most=3)
    return figures


def scaling(runs: int, scale: float) -> Figures:
    each = max(8, round(1_600 * scale))

    def measure(workers: int) -> Sample:
        count = each * workers
        variables = {
            "MIRROR_LABELS": f"workers-{workers}",
            "MIRROR_WAIT": "0.1",
            "WIRELOOM_WORKERS": str(workers),
        }
        with _mirroring(cluster, count, **variables) as roles:
            roles.wait_until(lambda: len(roles.store.queue.snapshot().workers) == workers, "every worker")
            psutil.cpu_percent()
            return {RATE: count / _resync(roles, count), "The machine's CPU (%)": psutil.cpu_percent()}

    with fresh_cluster() as cluster:
        notes = [note(f"n{number}") for number in range(each * max(_WORKERS))]
        for number, one in enumerate(notes):
            one["metadata"]["labels"] = {f"workers-{n}": "" for n in _WORKERS if number < each * n}
        cluster.create(notes)
        contenders = {f"{n} worker{'s' * (n > 1)}": partial(measure, n) for n in _WORKERS}
        figures = alternate("A reconciler that waits 100 ms", runs, contenders)
    least = min(figures.ratio(RATE, name) / n for name, n in list(zip(contenders, _WORKERS, strict=True))[1:])
    figures.expect("2, 4 and 8 workers, the least (% of linear)", 100 * least, at_least=95)
    return figures


def _fill(cluster: Cluster, count: int) -> int:
    cluster.create(note(f"n{number}") for number in range(count))
    return count


@contextmanager
def _mirroring(cluster: Cluster, count: int, **variables: str) -> Iterator[Roles]:
    """`wireloom run`, once it has run each of its `count` keys."""
    with installed(cluster, MIRROR, **variables) as roles:
        run = roles.launch("run")
        roles.wait_until(lambda: cached(roles.store, CONFIG_MAP) and _timers(roles) == count, "every key")
        roles.wait_until_idle()
        yield roles
        run.stop()  # which frees its Lease for the next


def _resync(roles: Roles, count: int) -> float:
    """As after an upgrade: a revision has gone, so the scheduler finds and queues every key."""
    with roles.store.connection.commands() as redis:
        redis.delete(roles.store.connection.keys.timers)
    began = time.monotonic()
    roles.store.queue.record_revisions("mirror", ["gone"])
    with roles.store.connection.commands() as redis:
        redis.lpush(roles.store.connection.keys.doorbell, 1)  # as a worker's leaving would
    roles.wait_until(lambda: _timers(roles) == count, "every key to run")
    return time.monotonic() - began


def _timers(roles: Roles) -> int:
    """Each key that has run to its end has set one."""
    with roles.store.connection.commands() as redis:
        return int(redis.zcard(roles.store.connection.keys.timers))


def _redis_cpu(redis: RedisServer) -> float:
    return cpu_seconds(redis.process)
