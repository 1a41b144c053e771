"""The work queue's keys, counted by controller, and the filters that choose among them."""

from typing import Any

from ..model.errors import WireloomError
from ..settings import KeyFilter
from ..store.work_items import WorkItem
from .cluster_rows import require_cluster
from .situation import Situation
from .status_rows import workers_by_controller

COUNTED = ("waiting", "running", "scheduled", "failing", "terminal", "parked")


def controller_rows(situation: Situation) -> list[dict[str, Any]]:
    """For each controller, how many workers have it, and how many of its keys are in each state."""
    loads, workers = situation.queue.loads.of_controller, workers_by_controller(situation.alive)
    return [
        {"controller": name, "workers": workers[name]} | {state: loads[name].keys[state] for state in COUNTED}
        for name in sorted({*situation.controllers, *loads})
    ]


def check_filter(situation: Situation, only: KeyFilter) -> None:
    """A mistyped filter must not look like an empty queue."""
    if only.cluster:
        require_cluster(situation.store, only.cluster)
    if only.controller and only.controller not in (known := situation.controllers):
        raise WireloomError(
            f"no controller is named {only.controller!r}: there are {', '.join(known) or 'none yet'}"
        )


def passes(item: WorkItem, only: KeyFilter) -> bool:
    return only.controller in ("", item.controller) and only.cluster in ("", item.key.cluster)
