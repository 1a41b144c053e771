"""The installation's metrics, in Prometheus' format. They come from Redis, so any process has them all."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, get_args

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from ..settings import StoreSettings
from ..store import Store
from ..store.counts import BUCKETS, Count, read_counts
from ..store.diary import Diary
from ..store.processes import Role
from ..store.reports import Reports
from ..store.standing import Standing
from . import members
from .private_redis import open_store

_RESULTS = ("success", "failing", "terminal", "parked")

Series = Mapping[Any, float]  # by a tuple of the labels' values


class Exporter(Collector):
    def __init__(self, settings: StoreSettings) -> None:
        self._settings = settings

    def __call__(self) -> str:
        return generate_latest(self).decode()

    @cached_property
    def _store(self) -> Store:
        return open_store(self._settings)

    def collect(self) -> Iterator[Metric]:
        clusters = members.member_rows(self._store)
        yield from _of_clusters(self._store, clusters)
        yield from _of_queue(self._store)
        yield from _of_runs(list(read_counts(self._store.connection, [one.name for one in clusters])))


def _of_clusters(store: Store, clusters: Sequence[members.ClusterRow]) -> Iterator[Metric]:
    ready = {(one.name,): one.ready for one in clusters}
    yield _gauge(
        "cluster_ready", "Whether it answers, and its shared caches have synced.", ["cluster"], ready
    )
    refused = {(): len(members.rejected_rows(store))}
    yield _gauge("secrets_refused", "Kubeconfig Secrets that give no cluster.", [], refused)
    caches = {
        (one.name,): [s for s in store.caches.states(one.name) if s.status != "absent"] for one in clusters
    }
    lags = {name: max((s.silent_for or 0 for s in states), default=0) for name, states in caches.items()}
    yield _gauge("watch_lag_seconds", "Since its stalest cache last heard from it.", ["cluster"], lags)
    unwell = {
        name: sum(s.status != "synced" or bool(s.error) for s in states) for name, states in caches.items()
    }
    yield _gauge("caches_unsynced", "Its caches that are listing or failing.", ["cluster"], unwell)
    objects = {name: sum(s.objects for s in states) for name, states in caches.items()}
    yield _gauge("cached_objects", "Objects in its caches.", ["cluster"], objects)


def _of_queue(store: Store) -> Iterator[Metric]:
    reports, alive = Reports(store.connection), store.processes.alive()
    roles = {(role,): sum(one.role == role for one in alive) for role in get_args(Role)}
    yield _gauge("processes", "Processes that are alive.", ["role"], roles)
    served = Counter((name,) for one in alive if one.role == "worker" for name in one.controllers)
    served.update({(name,): 0 for name in reports.controllers()})
    yield _gauge("controller_workers", "Workers that have it.", ["controller"], served)

    lines, labels = reports.backlog(), ["controller", "cluster", "lane"]
    depths = {(one.controller, one.cluster, one.lane): one.depth for one in lines}
    yield _gauge("queue_depth", "Keys that wait for a worker.", labels, depths)
    ages = {(one.controller, one.cluster, one.lane): one.age for one in lines}
    yield _gauge("queue_age_seconds", "How long the oldest of them has waited.", labels, ages)
    yield _gauge("queue_waiting", "All keys that wait for a worker.", [], {(): sum(depths.values())})
    troubled = Counter(
        (job.controller, job.key.cluster, one.state) for job, one in reports.troubles().items()
    )
    labels = ["controller", "cluster", "state"]
    yield _gauge("keys_unfinished", "Keys that are failing, terminal or parked.", labels, troubled)
    hot = Counter((job.controller, job.key.cluster) for job in Diary(store.connection).loops())
    yield _gauge("keys_looping", "Keys that keep waking themselves or each other.", labels[:2], hot)
    pauses = {(target,): 1 for target in Standing(store.connection).restraints().pauses}
    yield _gauge("paused", "What is paused: all, controller/NAME or cluster/NAME.", ["target"], pauses)


def _of_runs(counts: Sequence[Count]) -> Iterator[Metric]:
    def of(what: str) -> Iterable[Count]:
        return (one for one in counts if one.what == what)

    # From zero, since Prometheus sees no rise in a series that begins at one.
    runs = {(one.controller, one.cluster, result): 0 for one in of("microseconds") for result in _RESULTS}
    runs |= {(one.controller, one.cluster, one.detail): one.value for one in of("runs")}
    labels = ["controller", "cluster", "result"]
    yield _filled(CounterMetricFamily("wireloom_runs", "Runs that have ended.", labels=labels), runs)
    calls = {(one.controller, one.cluster, one.detail): one.value for one in of("calls")}
    yield _filled(
        CounterMetricFamily("wireloom_api_calls", "Runs' calls to API servers.", labels=labels), calls
    )

    sums, buckets = Counter[tuple[str, str]](), defaultdict[tuple[str, str], Counter[float]](Counter)
    for one in of("microseconds"):
        sums[one.controller, one.cluster] += one.value
    for one in of("bucket"):
        buckets[one.controller, one.cluster][float(one.detail)] += one.value
    times = HistogramMetricFamily("wireloom_run_seconds", "How long runs take.", labels=labels[:2])
    for place, counted in buckets.items():
        running = itertools.accumulate(counted[bound] for bound in BUCKETS)
        bounds = map(floatToGoString, BUCKETS)
        times.add_metric(place, list(zip(bounds, running, strict=True)), sums[place] / 1e6)
    yield times


def _gauge(name: str, meaning: str, labels: Sequence[str], series: Series) -> Metric:
    return _filled(GaugeMetricFamily(f"wireloom_{name}", meaning, labels=labels), series)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, series: Series) -> Metric:
    for labels, value in series.items():
        family.add_metric(labels, value)
    return family
