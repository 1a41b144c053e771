"""The same work, by `wireloom run` with its defaults and by kopf. Times include start-up."""

import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from wireloom import WireloomError
from wireloom.cli.private_redis import open_store
from wireloom.model.objects import Object
from wireloom.settings import StoreSettings

from .cluster import CONFIG_MAP, EXAMPLE, NAMESPACE, POD, WIDGET, Cluster, fresh_cluster, pod, widget
from .contenders import Contender, cached, cpu_seconds, kopf_arguments, memory_mb, start
from .figures import Figures, Sample, alternate


def take_in(runs: int, scale: float) -> Figures:
    count = round(10_000 * scale)

    def wireloom() -> Sample:
        before = _server_cpu(cluster)
        with start(cluster, "wireloom", []) as run:
            run.wait_until(lambda: _cached_pods(run) == count, "every Pod to be cached")
            return _sample(run, time.monotonic(), _server_cpu(cluster) - before)

    def kopf() -> Sample:
        before = _server_cpu(cluster)
        with start(cluster, "kopf", kopf_arguments("kopf_pods.py"), POD_COUNT=str(count)) as run:
            run.wait_until((run.folder / "done").exists, "every Pod to be handled")
            return _sample(run, time.monotonic(), _server_cpu(cluster) - before)

    with fresh_cluster() as cluster:
        cluster.create(map(pod, range(count)))
        return alternate(f"Start and take in {count:,} Pods", runs, {"Wireloom": wireloom, "kopf": kopf})


def converge(runs: int, scale: float) -> Figures:
    count = round(2_000 * scale)
    kopf = partial(_converge, count, "kopf", kopf_arguments("kopf_widgets.py"))
    contenders = {
        "Wireloom": partial(_converge, count, "wireloom", [EXAMPLE]),
        "kopf": partial(kopf, KOPF_STYLE="default"),
        "kopf, tuned": partial(kopf, KOPF_STYLE="tuned"),
        "kopf, bare": partial(kopf, KOPF_STYLE="bare"),
    }
    return alternate(f"Start and converge {count:,} Widgets", runs, contenders)


def _converge(count: int, module: str, arguments: Sequence[str | Path], **variables: str) -> Sample:
    def name_if_observed(obj: Object) -> str | None:
        return obj["metadata"]["name"] if obj.get("status", {}).get("observedGeneration") else None

    with fresh_cluster(widgets=True) as cluster:
        cluster.create(widget(f"w{number}", number) for number in range(count))
        with cluster.observer(WIDGET, name_if_observed) as observer:
            before = _server_cpu(cluster)
            with start(cluster, module, arguments, **variables) as run:
                run.wait_until(lambda: len(observer.seen) == count, "every Widget to have a status")
                sample = _sample(run, max(observer.seen.values()), _server_cpu(cluster) - before)
        children = cluster.client.list(CONFIG_MAP, NAMESPACE)
        sizes = {child["metadata"]["name"]: child["data"].get("size") for child in children}
        if any(sizes.get(f"w{number}") != str(number) for number in range(count)):
            raise RuntimeError(f"{module} left a Widget without its child")
        return sample


def _cached_pods(run: Contender) -> int | None:
    with suppress(WireloomError):  # until its Redis is up
        return cached(open_store(StoreSettings(redis="", installation=run.installation)), POD)
    return None


def _server_cpu(cluster: Cluster) -> float:
    return sum(cpu_seconds(server.process) for server in (cluster.server, cluster.server.etcd))


def _sample(run: Contender, finished: float, server_cpu: float) -> Sample:
    return {
        "Time (s)": finished - run.started,
        "Its CPU (s)": cpu_seconds(run.process),
        "API server's and etcd's CPU (s)": server_cpu,
        "Its memory (MB)": memory_mb(run.process),
    }
