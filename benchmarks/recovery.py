"""How soon work goes on after a fault, with the default settings."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from wireloom.local import LocalFleet

from .cluster import EXAMPLE, Cluster, fresh_cluster
from .contenders import OPERATORS, cached
from .figures import Figures, Sample, alternate
from .manifests import WIDGET, kubeconfig_secret, widget
from .probe import P50, P99, percentiles, probed
from .roles import frozen, installed

_SILENCE = 45  # seconds: past the first calls' timeout, after which the queued keys fail one by one


def recover(runs: int, scale: float) -> Figures:
    count = round(1_000 * scale)
    cases: dict[str, tuple[Callable[[], float], int]] = {
        "A change made as its watcher is killed (s)": (_watcher_killed, 5),
        "The key of a killed worker (s)": (_worker_killed, 10),
        f"{count:,} changed Widgets after Redis is emptied (s)": (partial(_redis_emptied, count), 30),
    }
    contenders = {"Wireloom": lambda: {case: measure() for case, (measure, _) in cases.items()}}
    figures = alternate("Until reconciled", runs, contenders)
    for case, (_, seconds) in cases.items():
        figures.expect(case, figures.median("Wireloom", case), at_most=seconds)
    return figures


def _watcher_killed() -> float:
    with (
        fresh_cluster(widgets=True) as cluster,
        probed(cluster) as probe,
        installed(cluster, EXAMPLE) as roles,
    ):
        first, *_ = roles.start("watcher", "scheduler", "worker")
        probe.warm_up()
        [second] = roles.start("watcher")
        first.kill()
        seconds = probe.milliseconds(1)[0] / 1000
        if '"listed"' in second.output() or '"listed"' not in first.output():
            raise RuntimeError("the second watcher listed again")
        return seconds


def _worker_killed() -> float:
    app = OPERATORS / "troubled.py"
    with fresh_cluster(widgets=True) as cluster, probed(cluster) as probe, installed(cluster, app) as roles:
        *_, first = roles.start("watcher", "scheduler", "worker")
        with frozen(roles.start("worker")[0]):
            roles.wait_until(lambda: len(roles.store.queue.snapshot().workers) == 1, "one worker to be left")
            cluster.create([widget("slow", do="spin")])
            roles.wait_until((roles.folder / "slow").exists, "the key to start")
            first.kill()
            killed = time.monotonic()
        return probe.children.wait_for("slow 1") - killed


def _redis_emptied(count: int) -> float:
    names = [f"w{number}" for number in range(count)]
    with (
        fresh_cluster(widgets=True) as cluster,
        probed(cluster) as probe,
        installed(cluster, EXAMPLE) as roles,
    ):
        cluster.create(map(widget, names))
        watcher, *_ = roles.start("watcher", "scheduler", "worker")
        roles.wait_until(lambda: len(probe.children.seen) > count, "every child")
        roles.wait_until_idle()
        with frozen(watcher):  # so that each Widget has work left when Redis goes
            for name in names:
                cluster.patch(WIDGET, name, {"spec": {"size": 2}})
            with roles.store.connection.commands() as redis:
                redis.flushall()
            emptied = time.monotonic()
        return max(probe.children.wait_for(f"{name} 2") for name in names) - emptied


def isolate(runs: int, scale: float) -> Figures:
    count = round(1_000 * scale)
    contenders = {
        "Both answer": partial(_beside, 0, _SILENCE * scale / 3),
        f"One is silent, with {count:,} keys queued": partial(_beside, count, _SILENCE * scale),
    }
    figures = alternate("Change to first write, in one of two clusters", runs, contenders)
    for measure in P50, P99:
        what = f"Latency beside a silent cluster, {measure.split()[0]} (x baseline)"
        figures.expect(what, figures.ratio(measure), at_most=2)
    return figures


def _beside(queued: int, seconds: float) -> Sample:
    with LocalFleet(["mgmt", "edge"]) as fleet:
        home, edge = Cluster(fleet["mgmt"]), Cluster(fleet["edge"])
        home.install_widgets()
        edge.install_widgets()
        home.create([kubeconfig_secret("edge", edge.server.kubeconfig.read_text())])
        with probed(home) as probe, installed(home, EXAMPLE) as roles, ExitStack() as silence:
            _, scheduler, _ = roles.start("watcher", "scheduler", "worker")
            probe.warm_up()
            with frozen(scheduler):
                edge.create(widget(f"w{number}") for number in range(queued))
                roles.wait_until(lambda: cached(roles.store, WIDGET, "edge") == queued, "the keys")
                if queued:
                    silence.enter_context(frozen(edge.server.process))
            end = time.monotonic() + seconds
            return percentiles(probe.milliseconds_while(lambda: time.monotonic() < end))
