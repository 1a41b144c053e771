"""Celery's two pools that suit us, when the system is quiet, when a key hangs and when one crashes."""

import itertools
import statistics
import time
from functools import partial

from wireloom.model.objects import Object

from .cluster import CONFIG_MAP, NAMESPACE, WIDGET, Cluster, Observer, fresh_cluster, widget
from .contenders import OPERATORS, Contender, memory_mb, start
from .figures import Figures, Sample, alternate

_PAUSE = 0.02  # between edits, so that each finds the system idle
_sizes = itertools.count(2)


def compare(runs: int, scale: float) -> Figures:
    edits = max(10, round(300 * scale))
    return alternate("Pool", runs, {pool: partial(_measure, pool, edits) for pool in ("prefork", "threads")})


def _measure(pool: str, edits: int) -> Sample:
    with fresh_cluster() as cluster:
        cluster.install_widgets()
        cluster.create([widget("probe")])
        with (
            cluster.observer(CONFIG_MAP, _name_and_size) as children,
            start(cluster, "wireloom", [OPERATORS / "troubled.py", "--pool", pool]) as run,
        ):
            children.wait_for("probe 1")
            _latencies(cluster, children, 20)  # so that each slot has its connection
            quiet = _latencies(cluster, children, edits)
            sample = {
                "Change to first write, p50 (ms)": statistics.median(quiet),
                "Change to first write, p99 (ms)": statistics.quantiles(quiet, n=100)[-1],
                "Memory of all processes (MB)": memory_mb(run.process),
            }
            cluster.create([widget("hangs", do="spin")])
            children.wait_for("hangs 1")  # written by its second run
            sample["p50 after a key has hung in a loop (ms)"] = statistics.median(
                _latencies(cluster, children, 30)
            )
            sample["A 0.5 s run beside a key that crashes (s)"] = _bystander(cluster, children, run)
            return sample


def _name_and_size(child: Object) -> str:
    return f"{child['metadata']['name']} {child.get('data', {}).get('size')}"


def _latencies(cluster: Cluster, children: Observer, count: int) -> list[float]:
    """From sending an edit until a watch shows its child changed."""
    latencies = []
    for size in itertools.islice(_sizes, count):
        time.sleep(_PAUSE)
        sent = time.monotonic()
        cluster.client.patch(WIDGET, NAMESPACE, "probe", {"spec": {"size": size}}, manager="benchmark")
        latencies.append((children.wait_for(f"probe {size}") - sent) * 1000)
    return latencies


def _bystander(cluster: Cluster, children: Observer, run: Contender) -> float:
    sent = time.monotonic()
    cluster.create([widget("bystander", do="sleep")])
    run.wait_until((run.folder / "bystander").exists, "the bystander to start")
    cluster.create([widget("crashes", do="crash")])
    return children.wait_for("bystander 1") - sent
