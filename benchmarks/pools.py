"""The two values of `--pool`, when the system is quiet, when a key hangs and when one crashes."""

import statistics
import time
from functools import partial

from .cluster import Cluster, Observer, fresh_cluster
from .contenders import OPERATORS, Contender, memory_mb, start
from .figures import Figures, Sample, alternate
from .manifests import widget
from .probe import percentiles, probed


def compare(runs: int, scale: float) -> Figures:
    edits = max(10, round(300 * scale))
    return alternate("Pool", runs, {pool: partial(_measure, pool, edits) for pool in ("prefork", "threads")})


def _measure(pool: str, edits: int) -> Sample:
    with (
        fresh_cluster(widgets=True) as cluster,
        probed(cluster) as probe,
        start(cluster, "wireloom", [OPERATORS / "troubled.py", "--pool", pool]) as run,
    ):
        probe.warm_up()
        quiet = percentiles(probe.milliseconds(edits))
        sample = {f"Change to first write, {name}": value for name, value in quiet.items()}
        sample["Memory of all processes (MB)"] = memory_mb(run.process)
        cluster.create([widget("hangs", do="spin")])
        probe.children.wait_for("hangs 1")  # written by its second run
        sample["p50 after a key has hung in a loop (ms)"] = statistics.median(probe.milliseconds(30))
        sample["A 0.5 s run beside a key that crashes (s)"] = _bystander(cluster, probe.children, run)
        return sample


def _bystander(cluster: Cluster, children: Observer, run: Contender) -> float:
    sent = time.monotonic()
    cluster.create([widget("bystander", do="sleep")])
    run.wait_until((run.folder / "bystander").exists, "the bystander to start")
    cluster.create([widget("crashes", do="crash")])
    return children.wait_for("bystander 1") - sent
