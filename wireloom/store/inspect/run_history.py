"""What is known of single work items: their last runs, what they read and wrote, and whether they loop."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

import orjson

from .. import records
from ..redis.connection import Repository, seconds_of
from ..redis.pipelines import read_together
from ..work_items import Lane, LastFailure, WorkItem
from ..workqueue.queue import BatchLease
from .queue_scan import ItemReport

# A loop must explain _PROOF of a work item's latest _JUDGED steps. The newest may not be settled yet.
_JUDGED, _PROOF = 10, 8
_MOST_HOT = 2000
_STEP = 1000
_SCOPE = re.compile(r"~[0-9a-f]+(?=\|)")  # a narrowed cache's id has this after its kind
FAN_OUT_SLOT = "fan-out"  # of a coordinator's memo


@dataclass(frozen=True)
class LastRun:
    at: float
    task: str
    cause: str  # empty for a list or a new revision


@dataclass(frozen=True)
class LastWrites:
    """The writes of the latest run that made any."""

    at: float
    objects: Sequence[str]  # in the form of causes


@dataclass(frozen=True)
class Entry:
    """All that is known of one work item."""

    report: ItemReport
    last_run: LastRun | None
    last_writes: LastWrites | None
    woken_by: str  # what its next run is for
    is_orphan: bool  # its last run found no object

    @property
    def is_known(self) -> bool:
        return bool(self.last_run or self.report.activity or self.report.last_failure)


@dataclass(frozen=True)
class Loop:
    item: WorkItem
    ring: frozenset[WorkItem]  # the work items that wake each other, with this one
    drives: frozenset[WorkItem]  # the ring, and the work items that keep writing because it does
    objects: Sequence[str]  # whose changes wake it, as CACHE|CLUSTER|NAME; none if its timer does

    @property
    def rivals(self) -> list[WorkItem]:
        """None if it only wakes itself."""
        return sorted(self.ring - {self.item})


@dataclass(frozen=True)
class _Step:
    """A run that wrote, or asked to run again at once."""

    cause: str
    wrote: Sequence[str] = ()
    hasty: bool = False


class RunHistory(Repository):
    """Reads what `lua/lib/run_history.lua` records of each run."""

    def entry(self, item: WorkItem) -> Entry:
        keys, name = self._keys, str(item)
        with self._connection.commands() as client, client.pipeline() as batch:
            batch.time().zscore(keys.timers, name).zscore(keys.orphans, name)
            for key in keys.dispatched, keys.last_failures, keys.last_runs, keys.last_writes, keys.woken:
                batch.hget(key, name)
            for lane in get_args(Lane):
                batch.zscore(keys.sub_queue(item.controller, lane, item.key.cluster), name)
            clock, due, orphan, ticket, last_failure, run, writes, woken, *places = read_together(batch)
        report = ItemReport(item, last_failure=LastFailure.decode(last_failure) if last_failure else None)
        if ticket and self._is_running(ticket.decode(), seconds_of(clock)):
            report.activity = "running"
        elif ticket or any(places):
            report.activity, report.due_in = "waiting", 0
        elif due:
            report.activity, report.due_in = "scheduled", max(0, due - seconds_of(clock))
        return Entry(
            report,
            records.decode(LastRun, run) if run else None,
            records.decode(LastWrites, writes) if writes else None,
            (woken or b"").decode(),
            is_orphan=orphan is not None,
        )

    def _is_running(self, ticket: str, now: float) -> bool:
        lease = self._connection.hget(self._keys.batch_leases, ticket)
        deadline = self._connection.command("ZSCORE", self._keys.deadlines, ticket)
        return bool(lease and records.decode(BatchLease, lease).worker and float(deadline or 0) > now)

    def topics_read(self, item: WorkItem) -> Iterator[str]:
        start = f"{item}\0".encode()
        after, end = b"[" + start, b"(" + start + b"\xff"
        with self._connection.commands() as client:
            while reads := client.zrangebylex(self._keys.reads, after, end, 0, _STEP):
                yield from (read[len(start) :].partition(b"\0")[0].decode() for read in reads)
                after = b"(" + reads[-1]

    def fan_out_report(self, coordinator: WorkItem) -> list[str]:
        """What the last run of a fan-out's coordinator has made of its clusters, in words."""
        memo = orjson.loads(self._connection.hget(self._keys.memos, str(coordinator)) or "{}")
        return list(orjson.loads(memo.get(FAN_OUT_SLOT, "[]")))

    def woken_by(self, item: WorkItem) -> str:
        """The first cause of the work item's current or next run."""
        return self._connection.hget(self._keys.woken, str(item))

    def have_run(self) -> set[str]:
        """The work items that have run, as text."""
        return set(self._connection.scan_all("HSCAN", self._keys.last_runs))

    def orphans(self) -> set[str]:
        """The work items whose last run found no object, as text."""
        return set(self._connection.scan_all("ZSCAN", self._keys.orphans))

    def keys_beginning(self, start: str) -> Iterator[str]:
        """The keys that have run and begin with `start`, once for each controller."""
        pattern = "*:" + re.sub(r"[][*?\\]", r"\\\g<0>", start) + "*"
        for name, _ in self._connection.hscan(self._keys.last_runs, match=pattern, count=5000):
            if (key := name.partition(":")[2]).startswith(start):
                yield key

    def loops(self) -> dict[WorkItem, Loop]:
        """The work items whose runs are caused by their own earlier ones, directly or by way of others."""
        with self._connection.commands() as client, client.pipeline(transaction=False) as batch:
            names = client.zrevrangebyscore(self._keys.hot, "+inf", client.time()[0], 0, _MOST_HOT)
            for name in names:
                batch.lrange(self._keys.trail(name.decode()), 0, -1)
            trails = batch.execute()
        return _loops_in(
            {
                WorkItem.parse(name): [records.decode(_Step, step) for step in trail]
                for name, trail in zip(names, trails, strict=True)
            }
        )


def _loops_in(trails: Mapping[WorkItem, Sequence[_Step]]) -> dict[WorkItem, Loop]:
    """Writes are matched to causes by version, so merely keeping up with a busy object is no loop."""
    authors = {write: item for item, trail in trails.items() for step in trail for write in step.wrote}
    wakers: dict[WorkItem, list[WorkItem]] = {}  # one for each step that is explained
    objects: dict[WorkItem, list[str]] = {}
    for item, trail in trails.items():
        causes = [_SCOPE.sub("", step.cause, count=1) for step in trail[:_JUDGED]]
        changes = [cause for cause in causes if cause in authors]
        hurried = sum(cause == "timer" and step.hasty for cause, step in zip(causes, trail[1:], strict=False))
        wakers[item] = [authors[change] for change in changes] + [item] * hurried
        objects[item] = sorted({change.rpartition("@")[0] for change in changes})
    woken: dict[WorkItem, list[WorkItem]] = {item: [] for item in wakers}
    for item, some in wakers.items():
        for waker in some:
            woken[waker].append(item)
    explained = {item for item, some in wakers.items() if len(some) >= _PROOF}
    rings: dict[WorkItem, frozenset[WorkItem]] = {}
    driven: dict[frozenset[WorkItem], frozenset[WorkItem]] = {}  # by ring
    for item in explained:
        if item not in rings:
            downstream = frozenset(_reached(item, woken) & explained)
            ring = downstream & _reached(item, wakers)
            rings |= dict.fromkeys(ring, ring)
            driven[ring] = downstream
    return {
        item: Loop(item, ring, driven[ring], objects[item])
        for item, ring in rings.items()
        if sum(one in ring for one in wakers[item]) >= _PROOF  # or it only follows another's loop
    }


def _reached(start: WorkItem, edges: Mapping[WorkItem, Sequence[WorkItem]]) -> set[WorkItem]:
    found: set[WorkItem] = set()
    latest = {start}
    while latest := {one for item in latest for one in edges[item]} - found:
        found |= latest
    return found
