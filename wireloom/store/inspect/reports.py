"""The queue as people look at it. It is scanned in short steps, so a huge one does not block Redis."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, get_args

from .. import records
from ..redis.connection import Repository
from ..redis.pipelines import read_together
from ..work_items import Lane, LastFailure, WorkItem
from ..workqueue.queue import BatchLease

_STEP = 1000


@dataclass(slots=True)
class ItemReport:
    item: WorkItem
    activity: Literal["running", "waiting", "scheduled"] | None = None
    last_failure: LastFailure | None = None
    due_in: float | None = None  # seconds; None while it runs, or if only a change will wake it

    @property
    def state(self) -> str:
        """Why it is not finished, unless it is running at this moment."""
        failure = self.last_failure
        return failure.state if failure and self.activity != "running" else str(self.activity)

    def is_in(self, state: str) -> bool:
        """A work item that fails counts as failing while it is tried again, too."""
        return self.state == state or bool(self.last_failure and self.last_failure.state == state)


@dataclass(frozen=True)
class Backlog:
    controller: str
    lane: str
    cluster: str
    depth: int
    age: float  # of its oldest work item, in seconds


class Reports(Repository):
    """Lists the work items that wait, run or fail, and the depth of each sub-queue."""

    def registry_is_synced(self) -> bool:
        return bool(self._connection.hget(self._keys.meta, "registry_synced"))

    def redis_is_full(self) -> bool:
        """Whether Redis refuses every write for lack of memory, or has just refused one."""
        return bool(self._connection.run("inspect/is_full", {}))

    def controllers(self) -> set[str]:
        """The controllers that have ever had a work item."""
        return self._connection.smembers(self._keys.controllers)

    def backlog(self) -> list[Backlog]:
        return [
            Backlog(controller, lane.decode(), cluster.decode(), depth, max(0, float(age)))
            for controller in sorted(self.controllers())
            for lane, cluster, depth, age in self._connection.run(
                "inspect/backlog", {"controller": controller}
            )
        ]

    def last_failures(self) -> dict[WorkItem, LastFailure]:
        found = self._connection.hscan(self._keys.last_failures)
        return {WorkItem.parse(item): LastFailure.decode(text) for item, text in found}

    def work_items(self) -> list[ItemReport]:
        """Each work item that waits, runs or has failed. One that moves meanwhile has its later state."""
        reports: dict[WorkItem, ItemReport] = {}
        waiting = partial(ItemReport, activity="waiting", due_in=0)
        now = self._connection.now()
        with self._connection.commands() as client:
            for name, due in client.zscan_iter(self._keys.timers, count=_STEP):
                item = WorkItem.parse(name)
                reports[item] = ItemReport(item, "scheduled", due_in=max(due - now, 0))
            for item in self._queued(client):
                reports[item] = waiting(item)
            for item, claimed in self._dispatched(client):
                reports[item] = ItemReport(item, "running") if claimed else waiting(item)
        for item, last_failure in self.last_failures().items():
            reports.setdefault(item, ItemReport(item)).last_failure = last_failure
        return list(reports.values())

    def _queued(self, client: Any) -> Iterator[WorkItem]:
        for controller in self.controllers():
            for lane in get_args(Lane):
                for cluster in client.zrange(self._keys.turns(controller, lane), 0, -1):
                    key = self._keys.sub_queue(controller, lane, cluster.decode())
                    yield from (WorkItem.parse(name) for name, _ in client.zscan_iter(key, count=_STEP))

    def _dispatched(self, client: Any) -> Iterator[tuple[WorkItem, bool]]:
        """The work items in batches, and whether each is claimed. The workers' slots keep them few."""
        with client.pipeline() as batch:
            items, leases = read_together(
                batch.hgetall(self._keys.dispatched).hgetall(self._keys.batch_leases)
            )
        claimed = {ticket for ticket, text in leases.items() if records.decode(BatchLease, text).worker}
        return ((WorkItem.parse(name), ticket in claimed) for name, ticket in items.items())
