"""Bringing the placements in Redis into line with what a coordinator has decided."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from ...model.objects import Object, name_of, version_of
from ...store.reads import change_cause
from ...store.work_items import WorkItem
from ...store.workqueue.placements import Placement, Progress
from ..run import Run
from . import withdrawals
from .stamps import stamp_of


class Placer:
    """For one run of a coordinator. `progress` has what it has read, by cluster."""

    def __init__(self, run: Run, delivery: str, obj: Object | None) -> None:
        self._run = run
        self._delivery = delivery
        self._obj = obj
        self.progress: dict[str, Progress] = {}

    def read(self, clusters: Iterable[str]) -> None:
        """Call this for every cluster that may have a placement, or is to get one."""
        unread = [cluster for cluster in clusters if cluster not in self.progress]
        progress = self._run.runtime.store.placements.progress(list(map(self._item, unread)))
        self.progress.update(zip(unread, progress, strict=True))

    def has_done(self, cluster: str, placement: Placement) -> bool:
        progress = self.progress[cluster]
        return progress.is_fulfilled and progress.placement == placement

    def keep_only(self, clusters: Collection[str]) -> None:
        gone = [name for name, one in self.progress.items() if one.placement and name not in clusters]
        self._send(dict.fromkeys(gone))
        self.progress.update(dict.fromkeys(gone, Progress()))

    def place(self, wanted: Mapping[str, Placement], waiting: Collection[str] = ()) -> None:
        """Make these the only placements. An unfulfilled one is sent again, in case its key is idle.

        A cluster that is `waiting` does not get its own yet, and keeps an earlier one only if that delivers.
        """
        due = {cluster: one for cluster, one in wanted.items() if cluster not in waiting}
        earlier = {cluster: self.progress[cluster].placement for cluster in waiting}
        self.keep_only({*due, *(name for name, one in earlier.items() if one and one.action == "deliver")})
        withdrawals.announce(self._run, wanted, self.progress)
        self._send({cluster: one for cluster, one in due.items() if not self.has_done(cluster, one)})

    def _send(self, placements: Mapping[str, Placement | None]) -> None:
        if not placements:
            return
        run, claim = self._run, self._run.batch.claim
        run.batch.snapshot.write_through()  # The keys must find the object as this run has seen it.
        by_item = {self._item(cluster): one for cluster, one in placements.items()}
        store = run.runtime.store.placements
        store.place(claim.ticket, run.assignment.item, by_item, claim.lane, cause=self._cause())

    def _item(self, cluster: str) -> WorkItem:
        return WorkItem(self._delivery, replace(self._run.key, cluster=cluster))

    def _cause(self) -> str:
        """Naming the change to the object lets keys that keep editing it be found as a hot loop."""
        run, obj = self._run, self._obj
        stamps = {one.placement.stamp for one in self.progress.values() if one.placement}
        if not (obj and stamps - {stamp_of(run, obj)}):
            return "placement"
        cache = run.declared_access.readable[0].cache_for(run.key.namespace) or ""
        return change_cause(cache, run.key.cluster, name_of(obj), version_of(obj))
