"""The installation's metrics, in Prometheus' format. They come from Redis, so any process has them all."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, get_args

from ..installation.private_redis import open_store
from ..settings import StoreSettings
from ..store import Store
from ..store.inspect.reports import Reports
from ..store.inspect.run_history import RunHistory
from ..store.membership.heartbeats import Heartbeat, Role
from ..store.operator_metrics import OperatorMetrics
from ..store.workqueue.counts import BUCKETS, Count, read_counts
from . import cluster_rows
from .blockers import Blocker, find_blockers
from .cluster_rows import ClusterRow
from .exposition import Family, Histogram, render
from .operator_metrics import read_operator_metrics
from .rollouts import RolloutRow, Rollouts
from .status_rows import registration_problems, workers_by_controller

_RESULTS = ("success", "failing", "terminal", "parked")
_LABELS = ["controller", "cluster"]


class Exporter:
    def __init__(self, settings: StoreSettings) -> None:
        self._settings = settings

    def __call__(self) -> str:
        store, installation = self._store, self._settings.installation
        of_operators, incomplete = read_operator_metrics(OperatorMetrics(store.connection), installation)
        clusters, alive = cluster_rows.member_rows(store), store.heartbeats.alive()
        families = [
            *_cluster_families(store, clusters),
            *_process_families(store, alive),
            *_queue_families(store, find_blockers(store, clusters, alive)),
            *_rollout_families(Rollouts(store, alive).rows),
            _held_deletions(store),
            *run_families(list(read_counts(store.connection, [one.name for one in clusters]))),
            _gauge(
                "operator_metric_incomplete",
                "1 for an operator's own metric that is left out, wholly or in part.",
                ["metric"],
                {(name,): 1 for name in sorted(incomplete)},
            ),
        ]
        return render(families, installation=installation) + of_operators

    @cached_property
    def _store(self) -> Store:
        return open_store(self._settings)


def _cluster_families(store: Store, clusters: Sequence[ClusterRow]) -> Iterator[Family]:
    ready = {(one.name,): one.ready for one in clusters}
    yield _gauge("cluster_ready", "1 if it answers and its shared caches have synced.", ["cluster"], ready)
    refused = {(): len(cluster_rows.rejected_rows(store))}
    yield _gauge("secrets_refused", "Kubeconfig Secrets that give no cluster.", [], refused)
    caches = {
        (name,): [one for one in states if one.status != "absent"]
        for name, states in store.caches.states_of([one.name for one in clusters]).items()
    }
    lags = {name: max((one.silent_for or 0 for one in some), default=0) for name, some in caches.items()}
    yield _gauge("watch_lag_seconds", "Since its stalest cache last heard from it.", ["cluster"], lags)
    unsynced = {name: sum(not one.is_well for one in some) for name, some in caches.items()}
    yield _gauge("caches_unsynced", "Its caches that are listing or failing.", ["cluster"], unsynced)
    objects = {name: sum(one.objects for one in some) for name, some in caches.items()}
    yield _gauge("cached_objects", "Objects in its caches.", ["cluster"], objects)


def _process_families(store: Store, alive: Sequence[Heartbeat]) -> Iterator[Family]:
    roles = {(role,): sum(one.role == role for one in alive) for role in get_args(Role)}
    if replicas := store.webhook_replicas.alive():  # A zero would fire the alert for a role that is missing.
        roles["webhook",] = len(replicas)
    yield _gauge("processes", "Processes that are alive.", ["role"], roles)
    problems = {(): len(registration_problems(replicas))}
    yield _gauge("webhook_registration_problems", "Clusters that may not call the handlers.", [], problems)
    workers = workers_by_controller(alive)
    served = {(name,): workers[name] for name in [*workers, *Reports(store.connection).controllers()]}
    yield _gauge("controller_workers", "Workers that run it.", ["controller"], served)


def _queue_families(store: Store, blocked_by: Sequence[Blocker]) -> Iterator[Family]:
    reports = Reports(store.connection)
    queues, labels = reports.backlog(), [*_LABELS, "lane"]
    depths = {(one.controller, one.cluster, one.lane): one.depth for one in queues}
    yield _gauge("queue_depth", "Keys that are due and have no worker yet.", labels, depths)
    ages = {(one.controller, one.cluster, one.lane): one.age for one in queues}
    yield _gauge("queue_age_seconds", "How long the oldest of them has waited.", labels, ages)
    in_cluster = {one.cluster for one in blocked_by if one.stops_keys and one.cluster}
    wider = [one for one in blocked_by if not one.cluster]
    free = (
        one
        for one in queues
        if not (one.cluster in in_cluster or any(other.stops(one.controller, one.cluster) for other in wider))
    )
    waiting = {(): sum(one.depth for one in free)}
    yield _gauge("queue_waiting", "All such keys, but for those that are paused or held back.", [], waiting)
    failed = reports.last_failures().items()
    states = Counter((item.controller, item.key.cluster, one.state) for item, one in failed)
    yield _gauge("keys_unfinished", "Keys that are failing, terminal or parked.", [*_LABELS, "state"], states)
    hot = Counter((item.controller, item.key.cluster) for item in RunHistory(store.connection).loops())
    yield _gauge("keys_looping", "Keys that keep waking themselves or each other.", _LABELS, hot)
    pauses = {(one.controller or "", one.cluster or ""): 1 for one in blocked_by if one.reason == "paused"}
    yield _gauge("paused", "1 for a controller, a cluster or, with neither, everything.", _LABELS, pauses)
    is_full = {(): any(one.reason == "redis-full" for one in blocked_by)}
    yield _gauge("redis_full", "1 while Redis refuses writes for lack of memory.", [], is_full)


def _rollout_families(rows: Sequence[RolloutRow]) -> Iterator[Family]:
    states = Counter(
        {(type, state): 0 for type in ("revision", "edit") for state in ("progressing", "halted")}
    )
    states.update((one.type, one.state) for one in rows if (one.type, one.state) in states)
    yield _gauge(
        "rollouts", "Revisions and edits that are on their way or halted.", ["type", "state"], states
    )
    stages = {(one.name, one.state): one.stage for one in rows if one.type == "revision"}
    yield _gauge("rollout_stage", "The stage that it has reached, from 1.", ["revision", "state"], stages)


def _held_deletions(store: Store) -> Family:
    counts = Counter[tuple[str, str]]()
    for item, deletions in store.deletions.held().items():
        counts[item.controller, item.key.cluster] += len(deletions)
    return _gauge(
        "deletions_held", "Deletions, clean-ups and withdrawals that await approval.", _LABELS, counts
    )


def run_families(counts: Sequence[Count]) -> Iterator[Family]:
    def of(what: str) -> Iterable[Count]:
        return (one for one in counts if one.what == what)

    # From zero, since Prometheus sees no rise in a series that begins at one.
    runs = {(one.controller, one.cluster, result): 0 for one in of("microseconds") for result in _RESULTS}
    runs |= {(one.controller, one.cluster, one.detail): one.value for one in of("runs")}
    labels = [*_LABELS, "result"]
    yield Family("counter", "wireloom_runs_total", "Runs that have ended.", labels, runs)
    calls = {(one.controller, one.cluster, one.detail): one.value for one in of("calls")}
    yield Family("counter", "wireloom_api_calls_total", "Runs' calls to API servers.", labels, calls)

    buckets = defaultdict[tuple[str, str], dict[float, int]](lambda: dict.fromkeys(BUCKETS, 0))
    for one in of("bucket"):
        buckets[one.controller, one.cluster][float(one.detail)] = one.value
    times = {
        (one.controller, one.cluster): Histogram(buckets[one.controller, one.cluster], one.value / 1e6)
        for one in of("microseconds")
    }
    yield Family("histogram", "wireloom_run_seconds", "How long runs take.", _LABELS, times)


def _gauge(name: str, meaning: str, labels: Sequence[str], series: Mapping[Any, float]) -> Family:
    return Family("gauge", f"wireloom_{name}", meaning, labels, series)
