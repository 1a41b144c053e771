"""How soon work goes on after a fault, with the default settings."""

import time
from contextlib import ExitStack
from functools import partial

from wireloom.local import LocalFleet

from .cluster import EXAMPLE, NAMESPACE, WIDGET, Cluster, fresh_cluster, widget
from .contenders import OPERATORS, cached
from .figures import Figures, Sample, alternate
from .probe import percentiles, probed
from .roles import frozen, installed

_SILENCE = 45  # seconds: past the first calls' timeout, after which the queued keys fail one by one


def recover(runs: int, scale: float) -> Figures:
    count = round(1_000 * scale)

    def measure() -> Sample:
        return {
            "A change made as its watcher is killed (s)": _watcher_killed(),
            "The key of a killed worker (s)": _worker_killed(),
            f"{count:,} changed Widgets after Redis is emptied (s)": _redis_emptied(count),
        }

    return alternate("Until reconciled", runs, {"Wireloom": measure})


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
            roles.wait_until(lambda: len(roles.store.queue.survey().workers) == 1, "one worker to be left")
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
                cluster.client.patch(WIDGET, NAMESPACE, name, {"spec": {"size": 2}}, manager="benchmark")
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
    return alternate("Change to first write, in one of two clusters", runs, contenders)


def _beside(queued: int, seconds: float) -> Sample:
    with LocalFleet(["mgmt", "edge"]) as fleet:
        home, edge = Cluster(fleet["mgmt"]), Cluster(fleet["edge"])
        home.install_widgets()
        edge.install_widgets()
        home.register("edge", edge.server.kubeconfig.read_text())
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
