"""The work queue's keys, counted by controller or listed by a filter."""

from collections import Counter, defaultdict
from typing import Any

from ..model.errors import WireloomError
from ..settings import KeyFilter, QueueListSettings
from ..store import Store
from ..store.inspect.reports import ItemReport, Reports
from ..store.work_items import WorkItem
from .cluster_rows import require_cluster
from .status_rows import workers_by_controller

COUNTED = ("waiting", "running", "scheduled", "failing", "terminal", "parked")
_MOST_URGENT_FIRST = ("failing", "terminal", "parked", "running", "waiting", "scheduled")


def controller_rows(store: Store) -> list[dict[str, Any]]:
    """For each controller, how many workers have it, and how many of its keys are in each state."""
    reports, workers = Reports(store.connection), workers_by_controller(store.heartbeats.alive())
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for report in reports.work_items():
        counts[report.item.controller].update(filter(report.is_in, COUNTED))
    return [
        {"controller": name, "workers": workers[name]} | {state: counts[name][state] for state in COUNTED}
        for name in sorted({*reports.controllers(), *workers, *counts})
    ]


def find_items(store: Store, only: QueueListSettings) -> list[ItemReport]:
    found = [
        report
        for report in Reports(store.connection).work_items()
        if passes(report.item, only) and (not only.state or report.is_in(only.state))
    ]
    return sorted(
        found, key=lambda one: (list(map(one.is_in, _MOST_URGENT_FIRST)).index(True), str(one.item))
    )


def check_filter(store: Store, only: KeyFilter) -> None:
    """A mistyped filter must not look like an empty queue."""
    if only.cluster:
        require_cluster(store, only.cluster)
    if only.controller:
        workers = workers_by_controller(store.heartbeats.alive())
        known = sorted({*Reports(store.connection).controllers(), *workers})
        if only.controller not in known:
            raise WireloomError(
                f"no controller is named {only.controller!r}: there are {', '.join(known) or 'none yet'}"
            )


def passes(item: WorkItem, only: KeyFilter) -> bool:
    return only.controller in ("", item.controller) and only.cluster in ("", item.key.cluster)
