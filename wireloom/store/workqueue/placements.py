"""What a fan-out's coordinator asks of each cluster's key, and how far each has got."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple, TypeAlias

from .. import records
from ..redis.connection import Repository
from ..redis.pipelines import read_together
from ..work_items import Lane, LastFailure, WorkItem
from .queue import WorkQueue

# To "withdraw" is for a deselected cluster. "delete" and "orphan" are for an object that has been deleted.
Action: TypeAlias = Literal["deliver", "withdraw", "delete", "orphan"]

_STEP = 1000
_UNLISTED_LIFETIME = 7 * 86400  # It ends the report for an object that has gone meanwhile.


@dataclass(frozen=True, kw_only=True)
class Placement:
    """What one cluster should do about one home object. Any change to it wakes that cluster's key."""

    coordinator: str  # the work item that the key reports to
    action: Action
    uid: str
    stamp: str = ""  # a digest of the object
    since: float = 0  # when the cluster was deselected
    withheld: bool = False  # It is for a read-only run, whose success must not count for a real one.

    @cached_property
    def text(self) -> str:
        return records.encode(self)

    @staticmethod
    @lru_cache(maxsize=256)  # The clusters of one object nearly all have the same.
    def decode(text: str | bytes) -> "Placement":
        return records.decode(Placement, text)


class Progress(NamedTuple):
    placement: Placement | None = None
    is_fulfilled: bool = False  # The key's last run has carried out that placement.
    last_failure: LastFailure | None = None


class Placements(Repository):
    """A key learns its placement in `claim.lua`, and reports on it in `settle.lua`."""

    def progress(self, items: Sequence[WorkItem]) -> Iterator[Progress]:
        keys, names = self._keys, list(map(str, items))
        for first in range(0, len(names), _STEP):
            with self._connection.commands() as client, client.pipeline() as batch:
                for key in keys.placements, keys.fulfilled, keys.last_failures:
                    batch.hmget(key, names[first : first + _STEP])
                columns = read_together(batch)
            for placed, fulfilled, failure in zip(*columns, strict=True):
                placement = Placement.decode(placed) if placed else None
                is_fulfilled = placement is not None and placement.text.encode() == fulfilled
                yield Progress(placement, is_fulfilled, LastFailure.decode(failure) if failure else None)

    def place(
        self,
        ticket: str,
        coordinator: WorkItem,
        placements: Mapping[WorkItem, Placement | None],
        lane: Lane,
        *,
        cause: str,
    ) -> None:
        """Set each placement and wake its key. None removes it. Raises Fenced once the lease has ended."""
        rows = [(str(item), one.text if one else "") for item, one in placements.items()]
        args = {"ticket": ticket, "item": str(coordinator), "lane": lane, "cause": cause}
        self._connection.run_all("workqueue/place", args, rows)

    def report_unlisted(self, coordinator: WorkItem, cluster: str) -> None:
        """Tell a coordinator of a cluster in which its object has children."""
        key = self._keys.unlisted(str(coordinator))
        with self._connection.commands() as client, client.pipeline() as batch:
            batch.sadd(key, cluster).expire(key, _UNLISTED_LIFETIME).execute()
        WorkQueue(self._connection).wake([coordinator], "backlog", cause="reports")

    def unlisted(self, coordinator: WorkItem) -> set[str]:
        return self._connection.smembers(self._keys.unlisted(str(coordinator)))

    def forget_unlisted(self, coordinator: WorkItem, clusters: Collection[str]) -> None:
        if clusters:
            self._connection.command("SREM", self._keys.unlisted(str(coordinator)), *clusters)

    def items_of(self, controller: str) -> Iterator[str]:
        """The controller's work items that have a placement, as text."""
        return (item for item, _ in self._connection.hscan(self._keys.placements, match=f"{controller}:*"))

    def hasten_reports(self) -> None:
        """Wake the coordinators that are still gathering reports, for a caller that waits for no timer."""
        if due := [item.decode() for item in self._connection.command("ZRANGE", self._keys.reports, 0, -1)]:
            self._connection.command("ZREM", self._keys.reports, *due)
            WorkQueue(self._connection).wake(due, "fresh", cause="reports")
