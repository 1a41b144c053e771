"""What to run next. These are pure functions of a snapshot of the queue, which includes the time.

Celery gets only as many tasks as there are free slots. The rest waits in our queue, where it can be
overtaken.
"""

import dataclasses
import math
from collections.abc import Iterator, Sequence

from ..store.membership.heartbeats import ControllerInfo, Heartbeat
from ..store.workqueue.queue import BatchLease, DispatchRequest, QueueSnapshot, SubQueue

LARGEST_BATCH = 128
BATCH_SECONDS = 1.0  # A worker cuts a batch short if a key is slow, or a change waits elsewhere.
FIRST_BATCH = 8  # The size of a batch while its controller's pace is unknown.
BACKLOG_TURN = 5  # every fifth task goes to the backlog, so that it finishes under constant change
LONGEST_POLL_INTERVAL = 0.5


def plan(snapshot: QueueSnapshot) -> list[DispatchRequest]:
    if snapshot.now < snapshot.opens_at:
        return []
    sub_queues, tickets = list(snapshot.sub_queues), list(snapshot.tickets)
    requests: list[DispatchRequest] = []
    groups = {
        name: _WorkerGroup(name, snapshot.workers)
        for name in {sub_queue.controller for sub_queue in sub_queues}
    }
    while sub_queues := [
        sub_queue
        for sub_queue in sub_queues
        if groups[sub_queue.controller].room(sub_queue, tickets, snapshot) > 0
    ]:
        turn = snapshot.turn + len(requests) + 1
        lane = "backlog" if turn % BACKLOG_TURN == 0 else "fresh"
        sub_queue = min(sub_queues, key=lambda sub_queue: (sub_queue.lane != lane, sub_queue.turn))
        size = _batch_size(
            sub_queue.depth,
            groups[sub_queue.controller].width(sub_queue, snapshot),
            snapshot.paces.get(sub_queue.controller),
        )
        requests.append(DispatchRequest(sub_queue.controller, sub_queue.lane, sub_queue.cluster, size))
        tickets.append(BatchLease(sub_queue.controller, sub_queue.lane, sub_queue.cluster))
        sub_queues.remove(sub_queue)
        if sub_queue.depth > size:
            sub_queues.append(dataclasses.replace(sub_queue, depth=sub_queue.depth - size, turn=turn))
    return requests


def _batch_size(depth: int, slots: int, pace: float | None) -> int:
    """One key if each can have a slot; else enough to be worth a message, and too few to be slow.

    It is no more than one slot's share, so that the last keys of a sub-queue do not all wait in one task.
    """
    affordable = FIRST_BATCH if pace is None else int(BATCH_SECONDS / max(pace, 1e-6))
    return max(1, min(LARGEST_BATCH, affordable, math.ceil(depth / slots)))


class _WorkerGroup:
    """Works out how many slots a sub-queue may use, on the workers that run its controller."""

    def __init__(self, controller: str, workers: Sequence[Heartbeat]) -> None:
        members = [worker for worker in workers if controller in worker.controllers]
        self._ids = {worker.id for worker in members}
        self._slots = sum(worker.slots for worker in members)
        self._controllers = {name for worker in members for name in worker.controllers}
        self._limit = min(
            filter(None, (w.controllers[controller].concurrency for w in members)), default=None
        )

    def width(self, sub_queue: SubQueue, snapshot: QueueSnapshot) -> int:
        """How many tasks the sub-queue may have when nothing else runs."""
        return self.room(sub_queue, (), snapshot)

    def room(self, sub_queue: SubQueue, tickets: Sequence[BatchLease], snapshot: QueueSnapshot) -> int:
        """How many more tasks the sub-queue may have now."""
        busy = [
            t for t in tickets if (t.worker in self._ids if t.worker else t.controller in self._controllers)
        ]
        limits = [self._slots - len(busy)]
        if self._limit:
            limits.append(self._limit - sum(ticket.controller == sub_queue.controller for ticket in tickets))
        spare = self._slots // 4
        if snapshot.cluster_count > 1:  # A cluster that stops answering must not occupy every slot.
            cap = max(1, self._slots - max(1, spare))
            limits.append(cap - sum(ticket.cluster == sub_queue.cluster for ticket in busy))
        if sub_queue.lane == "backlog":  # With four slots or more, some stay free for changes.
            limits.append(self._slots - spare - sum(ticket.lane == "backlog" for ticket in busy))
        return min(limits)


@dataclasses.dataclass(frozen=True)
class RevisionChange:
    controller: str
    live: frozenset[str]
    resync: Sequence[ControllerInfo]  # The controller's keys in these caches are queued first.


def revision_changes(snapshot: QueueSnapshot) -> Iterator[RevisionChange]:
    """A controller's keys must all run again once a revision that may have run any of them has gone."""
    infos: dict[str, list[ControllerInfo]] = {}
    for worker in snapshot.workers:
        for name, info in worker.controllers.items():
            infos.setdefault(name, []).append(info)
    for name, running in infos.items():
        live, known = frozenset(one.revision for one in running), snapshot.revisions.get(name, frozenset())
        if live != known:
            yield RevisionChange(name, live, resync=running if known - live else ())


def poll_interval(snapshot: QueueSnapshot) -> float:
    """How long to wait for news before looking again."""
    moments = [snapshot.next_timer, snapshot.opens_at if snapshot.opens_at > snapshot.now else None]
    return max(
        0, min([LONGEST_POLL_INTERVAL, *(moment - snapshot.now for moment in moments if moment is not None)])
    )
