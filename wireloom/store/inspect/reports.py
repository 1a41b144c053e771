"""The queue in figures, and what else people ask of the installation as a whole."""

from dataclasses import dataclass

from .. import records
from ..redis.connection import Repository
from ..work_items import LastFailure, WorkItem
from ..workqueue.queue import BatchLease


@dataclass(frozen=True)
class Backlog:
    controller: str
    lane: str
    cluster: str
    depth: int
    age: float  # of its oldest work item, in seconds


class Reports(Repository):
    """Lists the work items that fail, the batches that run, and the depth of each sub-queue."""

    def registry_is_synced(self) -> bool:
        return bool(self._connection.hget(self._keys.meta, "registry_synced"))

    def has_changes_to_come(self) -> bool:
        """Whether a sweep has keys left to wake, or a cache is catching up after a failover."""
        return bool(self._connection.command("EXISTS", self._keys.sweeps, self._keys.behind))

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

    def batch_leases(self) -> dict[str, BatchLease]:
        """By ticket. Those that have expired are left out, though only a scheduler removes them."""
        leases, now = self._connection.hgetall(self._keys.batch_leases), self._connection.now()
        expired = self._connection.command("ZRANGEBYSCORE", self._keys.deadlines, "-inf", now)
        live = leases.keys() - {ticket.decode() for ticket in expired}
        return {ticket: records.decode(BatchLease, leases[ticket]) for ticket in sorted(live)}

    def unsettled(self, ticket: str) -> list[WorkItem]:
        """The work items of a batch that have yet to end."""
        return list(map(WorkItem.parse, self._connection.command("LRANGE", self._keys.batch(ticket), 0, -1)))
