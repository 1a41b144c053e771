"""The queries behind the fleet's pages. Problems come first, since only the first rows are shown."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from ...settings import KeyFilter
from ...store.cache.caches import CacheState
from ...store.errors import StoreUnavailable
from ...store.inspect.queue_scan import Load
from ...store.work_items import WorkItem
from ..cluster_rows import ClusterRow
from ..explanations import Explanation, explain_briefly
from ..key_search import TROUBLED, KeyQuery, find_keys, words_in
from ..queue_rows import check_filter
from ..situation import Situation
from ..status_rows import workers_by_controller

_ROWS_IN_OVERVIEW, ROWS_IN_PAGE = 25, 100

T = TypeVar("T")


@dataclass(frozen=True)
class Listing(Generic[T]):
    """Some of the `total` rows that match, beginning with number `start`."""

    rows: Sequence[T]
    total: int
    start: int = 0

    @property
    def end(self) -> int:
        return self.start + len(self.rows)


class ControllerSummary(NamedTuple):
    name: str
    workers: int
    load: Load
    paused: bool
    blockers: Sequence[str]

    @property
    def state(self) -> str:
        return "paused" if self.paused else "blocked" if self.blockers else ""


class ClusterSummary(NamedTuple):
    cluster: ClusterRow
    load: Load
    caches: Sequence[CacheState]

    @property
    def synced(self) -> int:
        return sum(one.is_well for one in self.caches) if self.cluster.caches_are_followed else 0

    @property
    def objects(self) -> int:
        return sum(one.objects for one in self.caches)

    @property
    def notes(self) -> list[str]:
        error = self.cluster.error or next((one.error for one in self.caches if one.error), "")
        return list(filter(None, [error, *self.cluster.warnings]))


class Overview:
    """The first screen. With a `text`, it lists the keys and clusters that match, else the unwell ones."""

    def __init__(self, situation: Situation, text: str) -> None:
        self.total = situation.queue.loads.total
        self.ready = sum(one.ready for one in situation.clusters)
        self.cluster_count = len(situation.clusters)
        self.workers = sum(one.role == "worker" for one in situation.alive)
        self.controllers = controller_summaries(situation)
        self.keys = list_keys(situation, KeyQuery(text, "" if text else TROUBLED), most=_ROWS_IN_OVERVIEW)
        self.clusters = list_clusters(situation, text, most=_ROWS_IN_OVERVIEW)


def notices_of(situation: Situation) -> list[str]:
    """What is wrong, for the top of every page."""
    notices = [blocker.message for blocker in situation.blockers]
    try:
        situation.store.connection.check_broker()
    except StoreUnavailable as error:
        notices.insert(0, str(error))
    return notices


def controller_summaries(situation: Situation) -> list[ControllerSummary]:
    loads, workers = situation.queue.loads.of_controller, workers_by_controller(situation.alive)
    return [
        ControllerSummary(
            name,
            workers[name],
            loads[name],
            paused=situation.is_paused(name, ""),
            blockers=[one.message for one in situation.blockers_in(name, "")],
        )
        for name in situation.controllers
    ]


def list_keys(
    situation: Situation, query: KeyQuery, *, start: int = 0, most: int = ROWS_IN_PAGE
) -> Listing[Explanation]:
    check_filter(situation, KeyFilter(controller=query.controller, cluster=query.cluster))
    found = find_keys(situation, query)
    start = _within(start, most, len(found))
    return Listing(
        explain_briefly(situation, map(WorkItem.parse, found[start : start + most])), len(found), start
    )


def list_clusters(
    situation: Situation, text: str, *, start: int = 0, most: int = ROWS_IN_PAGE
) -> Listing[ClusterSummary]:
    loads, words = situation.queue.loads.of_cluster, words_in(text.lower().replace("not ready", "unready"))

    def urgency(cluster: ClusterRow) -> tuple[int, ...]:
        keys = loads[cluster.name].keys
        is_named = cluster.name.lower() in words
        return (
            not is_named,
            cluster.ready,
            not cluster.paused,
            -keys["failing"] - keys["terminal"],
            -keys["waiting"],
        )

    found = sorted((one for one in situation.clusters if all(map(one.matches, words))), key=urgency)
    start = _within(start, most, len(found))
    shown = found[start : start + most]
    caches = situation.store.caches.states_of([one.name for one in shown if one.registered])
    summaries = [
        ClusterSummary(
            one, loads[one.name], [cache for cache in caches[one.name] if cache.status != "absent"]
        )
        if one.registered
        else ClusterSummary(one, Load(), [])
        for one in shown
    ]
    return Listing(summaries, len(found), start)


def _within(start: int, most: int, total: int) -> int:
    """A queue that shrinks leaves its reader on the last page, and not on an empty one."""
    return max(0, min(start, (total - 1) // most * most))
