"""The queue as people look at it. It is scanned in short steps, so a huge one does not block Redis."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, get_args

from .. import records
from ..redis.connection import Connection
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
        return (
            self.last_failure.state
            if self.last_failure and self.activity != "running"
            else str(self.activity)
        )

    def is_in(self, state: str) -> bool:
        """A job that fails counts as failing while it is tried again, too."""
        return self.state == state or bool(self.last_failure and self.last_failure.state == state)


@dataclass(frozen=True)
class Backlog:
    controller: str
    lane: str
    cluster: str
    depth: int
    age: float  # of its oldest job, in seconds


class Reports:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._keys = connection.keys

    def registry_is_synced(self) -> bool:
        with self._connection.commands() as client:
            return bool(client.hexists(self._keys.meta, "registry_synced"))

    def controllers(self) -> set[str]:
        """Each that has ever had a job."""
        with self._connection.commands() as client:
            return {name.decode() for name in client.smembers(self._keys.controllers)}

    def backlog(self) -> list[Backlog]:
        return [
            Backlog(controller, lane.decode(), cluster.decode(), depth, max(0, float(age)))
            for controller in sorted(self.controllers())
            for lane, cluster, depth, age in self._connection.run(
                "inspect/backlog", {"controller": controller}
            )
        ]

    def last_failures(self) -> dict[WorkItem, LastFailure]:
        with self._connection.commands() as client:
            found = client.hscan_iter(self._keys.last_failures, count=_STEP)
            return {WorkItem.parse(item): LastFailure.decode(text) for item, text in found}

    def work_items(self) -> list[ItemReport]:
        """Every job that is not at rest, once. Not as of one moment: a later sight of a job wins."""
        reports: dict[WorkItem, ItemReport] = {}
        with self._connection.commands() as client:
            seconds, microseconds = client.time()
            now = seconds + microseconds / 1e6
            for name, due in client.zscan_iter(self._keys.timers, count=_STEP):
                item = WorkItem.parse(name)
                reports[item] = ItemReport(item, "scheduled", due_in=max(due - now, 0))
            for item in self._lined_up(client):
                reports[item] = ItemReport(item, "waiting", due_in=0)
            for item, claimed in self._held(client):
                reports[item] = (
                    ItemReport(item, "running") if claimed else ItemReport(item, "waiting", due_in=0)
                )
        for item, last_failure in self.last_failures().items():
            reports.setdefault(item, ItemReport(item)).last_failure = last_failure
        return list(reports.values())

    def _lined_up(self, client: Any) -> Iterator[WorkItem]:
        for controller in self.controllers():
            for lane in get_args(Lane):
                for cluster in client.zrange(self._keys.turns(controller, lane), 0, -1):
                    line = self._keys.sub_queue(controller, lane, cluster.decode())
                    yield from (WorkItem.parse(name) for name, _ in client.zscan_iter(line, count=_STEP))

    def _held(self, client: Any) -> Iterator[tuple[WorkItem, bool]]:
        """With whether a worker has claimed it. There are only as many as fill the workers' slots."""
        with client.pipeline() as batch:
            held, tickets = batch.hgetall(self._keys.dispatched).hgetall(self._keys.batch_leases).execute()
        claimed = {ticket for ticket, text in tickets.items() if records.decode(BatchLease, text).worker}
        return ((WorkItem.parse(name), ticket in claimed) for name, ticket in held.items())
