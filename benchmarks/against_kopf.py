"""The same work, by `wireloom run` with its defaults and by kopf. Times include start-up."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from wireloom import WireloomError
from wireloom.installation.private_redis import open_store
from wireloom.local import RedisServer
from wireloom.model.objects import Object
from wireloom.settings import StoreSettings

from .cluster import EXAMPLE, Cluster, fresh_cluster
from .contenders import Contender, cached, cpu_seconds, kopf_arguments, memory_mb, server_cpu, start
from .figures import Figures, Sample, alternate
from .manifests import CONFIG_MAP, NAMESPACE, POD, WIDGET, widget
from .probe import P99, Probe, percentiles, probed

TIME = "Time (s)"
_KOPF_WIDGETS = kopf_arguments("kopf_widgets.py")

Starter = Callable[[Cluster], AbstractContextManager[Contender]]


def _wireloom(*arguments: str | Path, **variables: str) -> Starter:
    return lambda cluster: start(cluster, "wireloom", arguments, **variables)


def _kopf(arguments: Sequence[str | Path] = _KOPF_WIDGETS, **variables: str) -> Starter:
    return lambda cluster: start(cluster, "kopf", arguments, **variables)


def take_in(runs: int, scale: float) -> Figures:
    count = round(10_000 * scale)

    def measure(starter: Starter, is_done: Callable[[Contender], bool]) -> Sample:
        before = server_cpu(cluster)
        with starter(cluster) as run:
            run.wait_until(lambda: is_done(run), "every Pod")
            return _sample(run, time.monotonic(), server_cpu(cluster) - before)

    kopf = _kopf(kopf_arguments("kopf_pods.py"), POD_COUNT=str(count))
    contenders = {
        "Wireloom": partial(measure, _wireloom(), lambda run: _cached_pods(run) == count),
        "kopf": partial(measure, kopf, lambda run: (run.folder / "done").exists()),
    }
    with fresh_cluster() as cluster:
        cluster.run_pods(count)
        figures = alternate(f"Start and take in {count:,} Pods", runs, contenders)
    figures.expect(f"Take in {count:,} Pods (x kopf's speed)", figures.ratio(TIME), at_least=7)
    return figures


def converge(runs: int, scale: float) -> Figures:
    count = round(5_000 * scale)

    def measure(starter: Starter) -> Sample:
        with fresh_cluster(widgets=True) as cluster, _converged(cluster, count, starter) as sample:
            return sample

    contenders = {
        "Wireloom": partial(measure, _wireloom(EXAMPLE)),
        "kopf": partial(measure, _kopf(KOPF_STYLE="default")),
        "kopf, tuned": partial(measure, _kopf(KOPF_STYLE="tuned")),
        "kopf, bare": partial(measure, _kopf(KOPF_STYLE="bare")),
    }
    figures = alternate(f"Start and converge {count:,} Widgets", runs, contenders)
    figures.expect(f"Converge {count:,} Widgets (x kopf's speed)", figures.ratio(TIME), at_least=1.8)
    figures.expect("The same, against the tuned kopf (x)", figures.ratio(TIME, "kopf, tuned"), at_least=1.8)
    return figures


@contextmanager
def _converged(cluster: Cluster, count: int, starter: Starter) -> Iterator[Sample]:
    """The operator is still running within the block."""

    def name_if_observed(obj: Object) -> str | None:
        is_observed = obj.get("status", {}).get("observedGeneration") and obj["metadata"]["name"] in sizes
        return obj["metadata"]["name"] if is_observed else None

    # Half of them are listed before the probe, and half after it.
    sizes = {f"{'aw'[number % 2]}{number}": number for number in range(count)}
    cluster.create(widget(name, size) for name, size in sizes.items())
    with ExitStack() as running:
        with cluster.observer(WIDGET, name_if_observed) as observer:
            before = server_cpu(cluster)
            run = running.enter_context(starter(cluster))
            run.wait_until(lambda: len(observer.seen) == count, "every Widget to have a status")
            sample = _sample(run, max(observer.seen.values()), server_cpu(cluster) - before)
        children = {
            one["metadata"]["name"]: one["data"] for one in cluster.client.list(CONFIG_MAP, NAMESPACE)
        }
        if any(children.get(name) != {"size": str(size)} for name, size in sizes.items()):
            raise RuntimeError(f"{run.process.name} left a Widget without its child")
        yield sample


def latency(runs: int, scale: float) -> Figures:
    edits = max(10, round(400 * scale))

    def measure(starter: Starter) -> Sample:
        with fresh_cluster(widgets=True) as cluster, probed(cluster) as probe, starter(cluster):
            probe.warm_up()
            return percentiles(probe.milliseconds(edits))

    contenders = {
        "kopf": partial(measure, _kopf(KOPF_STYLE="default")),
        "Wireloom": partial(measure, _wireloom(EXAMPLE)),
    }
    figures = alternate("Change to first write, quiet", runs, contenders)
    figures.expect("Change to first write, p99 (x kopf's)", figures.ratio(P99), at_most=2)
    return figures


def restart(runs: int, scale: float) -> Figures:
    count = round(10_000 * scale)

    def prepare(starter: Starter) -> Callable[[], Sample]:
        cluster = stack.enter_context(fresh_cluster(widgets=True))
        probe = stack.enter_context(probed(cluster))
        with _converged(cluster, count, starter):
            probe.warm_up()  # which also gives kopf time for its last annotations
        return partial(_restart, cluster, probe, starter)

    with ExitStack() as stack:
        redis = stack.enter_context(RedisServer())
        contenders = {
            "Wireloom": prepare(
                _wireloom(EXAMPLE, WIRELOOM_REDIS=redis.url, WIRELOOM_INSTALLATION="wireloom")
            ),
            "kopf": prepare(_kopf(KOPF_STYLE="default")),
        }
        figures = alternate(f"Restart with {count:,} Widgets, until a change is handled", runs, contenders)
    figures.expect(f"Restart with {count:,} Widgets (x kopf's speed)", figures.ratio(TIME), at_least=5)
    return figures


def _restart(cluster: Cluster, probe: Probe, starter: Starter) -> Sample:
    before = server_cpu(cluster)
    with starter(cluster) as run:
        sample = _sample(run, probe.children.wait_for(probe.edit()), server_cpu(cluster) - before)
        if '"listed"' in run.process.output():
            raise RuntimeError("Wireloom listed again")
    return sample


def _cached_pods(run: Contender) -> int | None:
    with suppress(WireloomError):  # until its Redis is up
        return cached(open_store(StoreSettings(redis="", installation=run.installation)), POD)
    return None


def _sample(run: Contender, finished: float, servers: float) -> Sample:
    return {
        TIME: finished - run.started,
        "Its CPU (s)": cpu_seconds(run.process),
        "API server's and etcd's CPU (s)": servers,
        "Its memory (MB)": memory_mb(run.process),
    }
