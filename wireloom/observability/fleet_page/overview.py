"""What the fleet's page shows. Problems come first, since only the first rows are shown."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, get_args

from ...store import Store
from ...store.cache.caches import CacheState
from ...store.inspect.reports import Reports
from ...store.inspect.run_history import RunHistory
from ...store.membership.heartbeats import Role
from ...store.work_items import WorkItem
from .. import cluster_rows, words
from ..blockers import find_blockers
from ..cluster_rows import REDIS_FULL, ClusterRow
from ..status_rows import workers_by_controller

MOST_ROWS = 25
_MOST_URGENT_FIRST = ("looping", "failing", "terminal", "parked")


class KeyRow(NamedTuple):
    item: WorkItem
    state: str
    reason: str


@dataclass
class Load:
    """The keys of a controller, of a cluster, or of all."""

    waiting: int = 0
    longest_wait: float = 0
    failing: int = 0
    parked: int = 0


class Overview:
    """One reading of Redis for the fleet page. Only keys and clusters that contain `query` are listed."""

    def __init__(self, store: Store, query: str) -> None:
        reports, history = Reports(store.connection), RunHistory(store.connection)
        alive, registered = store.heartbeats.alive(), cluster_rows.member_rows(store)
        self.query = query
        self.processes = {role: sum(one.role == role for one in alive) for role in get_args(Role)}
        self.workers = workers_by_controller(alive)
        self.controllers = sorted({*reports.controllers(), *self.workers})
        blocked_by = find_blockers(store, registered, alive)
        self.notices = [*self._missing_roles(), *(blocker.message for blocker in blocked_by)]
        self.paused = {blocker.cluster for blocker in blocked_by if blocker.reason == "paused"}

        keys = [KeyRow(item, one.state, one.error) for item, one in reports.last_failures().items()]
        self.total = Load()
        self.of_controller, self.of_cluster = defaultdict[str, Load](Load), defaultdict[str, Load](Load)
        for queue in reports.backlog():
            for load in self._loads(queue.controller, queue.cluster):
                load.waiting += queue.depth
                load.longest_wait = max(load.longest_wait, queue.age)
        for item, state, _ in keys:
            for load in self._loads(item.controller, item.key.cluster):
                load.parked += state == "parked"
                load.failing += state != "parked"
        keys += (KeyRow(item, "looping", words.for_loop(loop)) for item, loop in history.loops().items())
        self.keys = sorted(
            (one for one in keys if query in str(one.item)),
            key=lambda one: (_MOST_URGENT_FIRST.index(one.state), one.item),
        )
        self.tasks = history.last_tasks([one.item for one in self.keys[:MOST_ROWS]])

        every = [*registered, *cluster_rows.rejected_rows(store)]
        self.ready, self.cluster_count = sum(one.ready for one in every), len(every)
        self.clusters = sorted((one for one in every if query in one.name), key=self._health)
        self._caches = store.caches.states_of([one.name for one in self.clusters[:MOST_ROWS]])

    def caches(self, cluster: ClusterRow) -> Sequence[CacheState]:
        return [one for one in self._caches[cluster.name] if cluster.registered and one.status != "absent"]

    def synced(self, cluster: ClusterRow) -> int:
        return sum(one.is_well for one in self.caches(cluster)) if cluster.error != REDIS_FULL else 0

    def state(self, cluster: ClusterRow) -> str:
        if not cluster.ready:
            return "refused" if not cluster.registered else "unready" if cluster.error else "syncing"
        return "paused" if cluster.name in self.paused else "ready"

    def notes(self, cluster: ClusterRow) -> str:
        error = cluster.error or next((one.error for one in self.caches(cluster) if one.error), "")
        return "; ".join(filter(None, [error, *cluster.warnings]))

    def _loads(self, controller: str, cluster: str) -> Sequence[Load]:
        return self.total, self.of_controller[controller], self.of_cluster[cluster]

    def _health(self, cluster: ClusterRow) -> tuple[bool, int, int, str]:
        load = self.of_cluster[cluster.name]
        return cluster.ready, -load.failing, -load.waiting, cluster.name

    def _missing_roles(self) -> Iterator[str]:
        for role, count in self.processes.items():
            if not count and (role != "worker" or self.controllers):
                yield f"No {role} is running: start `wireloom {role}`."
