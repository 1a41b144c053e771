"""What to run next. These are pure functions of a snapshot of the queue, which includes the time.

Celery gets only as many tasks as the workers have room for. The rest waits in our queue, where it can be
overtaken.
"""

import dataclasses
import heapq
import math
from collections import Counter
from collections.abc import Iterator, Sequence

from ..store.membership.heartbeats import ControllerInfo
from ..store.workqueue.queue import LONGEST_POLL_INTERVAL, DispatchRequest, QueueSnapshot, SubQueue
from .capacity import SLOW_SLOT, Capacity, Room, slots_of_a_cluster

LARGEST_BATCH = 128
BATCH_SECONDS = 1.0  # A worker cuts a batch short if a key is slow, or a change waits elsewhere.
FIRST_BATCH = 8  # The size of a batch while its controller's pace is unknown.
BACKLOG_TURN = 5  # every fifth task goes to the backlog, so that it finishes under constant change


def plan(snapshot: QueueSnapshot) -> list[DispatchRequest]:
    if snapshot.now < snapshot.opens_at:
        return []
    capacity = Capacity(snapshot)
    # Each lane is a heap by turn. The last number is how many of the sub-queue's keys are not planned yet.
    lanes: dict[str, list[tuple[int, int, SubQueue, int]]] = {"fresh": [], "backlog": []}
    crowded = is_crowded(snapshot)
    running = {lease.controller for lease in snapshot.tickets}
    for order, sub_queue in enumerate(snapshot.sub_queues):
        # A controller with nothing running would otherwise wait for another's turn in every cluster.
        head_start = snapshot.turn + 1 if crowded and sub_queue.controller not in running else 0
        heapq.heappush(
            lanes[sub_queue.lane], (sub_queue.turn - head_start, order, sub_queue, sub_queue.depth)
        )
    requests: list[DispatchRequest] = []
    while lanes["fresh"] or lanes["backlog"]:
        turn = snapshot.turn + len(requests) + 1
        heap = lanes["backlog" if turn % BACKLOG_TURN == 0 else "fresh"] or lanes["fresh"] or lanes["backlog"]
        _, order, sub_queue, left = heapq.heappop(heap)
        if not (room := capacity.room(sub_queue)):
            continue
        size = min(left, _batch_size(sub_queue.depth, room, snapshot.paces.get(sub_queue.controller)))
        threads = min(size, room.threads)
        requests.append(
            DispatchRequest(
                sub_queue.controller,
                sub_queue.lane,
                sub_queue.cluster,
                size,
                threads,
                room.reserve,
                crowded,
                sub_queue.revision,
            )
        )
        capacity.take(requests[-1])
        if left > size:
            heapq.heappush(heap, (turn, order, sub_queue, left - size))
    return requests


def offer(snapshot: QueueSnapshot) -> dict[str, int]:
    """By controller: while fewer batches than this are dispatched, any change of its is sure to have room."""
    slots, limits = Counter[str](), dict[str, list[int]]()
    for worker in snapshot.workers:
        for name, info in worker.controllers.items():
            slots[name] += worker.slots
            if info.concurrency:
                limits.setdefault(name, []).append(info.concurrency)
    return {name: min([slots_of_a_cluster(count), *limits.get(name, ())]) for name, count in slots.items()}


def is_crowded(snapshot: QueueSnapshot) -> bool:
    """Whether more clusters wait than there are slots."""
    clusters = {sub_queue.cluster for sub_queue in snapshot.sub_queues}
    return len(clusters) > sum(worker.slots for worker in snapshot.workers)


def _batch_size(depth: int, room: Room, pace: float | None) -> int:
    """One key if each can have a slot; else one for each thread, or as many more as will run quickly.

    It is no more than one slot's share, so that the last keys of a sub-queue do not all wait in one task.
    """
    affordable = FIRST_BATCH if pace is None else int(BATCH_SECONDS * room.share / max(pace, 1e-6))
    return min(LARGEST_BATCH, max(affordable, room.threads), math.ceil(depth / room.slots))


@dataclasses.dataclass(frozen=True)
class RevisionChange:
    controller: str
    live: frozenset[str]
    resync: Sequence[ControllerInfo]  # The controller's keys in these caches are queued first.


def revision_changes(snapshot: QueueSnapshot) -> Iterator[RevisionChange]:
    """A controller's keys must all run again once a revision that may have run any of them has gone.

    While stages are set, a revision has gone when it is routed no keys, whether or not it has workers.
    """
    infos: dict[str, list[ControllerInfo]] = {}
    for worker in snapshot.workers:
        for name, info in worker.controllers.items():
            infos.setdefault(name, []).append(info)
    for name, running in infos.items():
        live = frozenset(one.revision for one in running)
        if snapshot.routes:
            live = frozenset(snapshot.routes.revisions_of(name))
            running = [one for one in running if one.revision in live]
        if running and live != (known := snapshot.revisions.get(name, frozenset())):
            yield RevisionChange(name, live, resync=running if known - live else ())


def poll_interval(snapshot: QueueSnapshot) -> float:
    """How long to wait for news before looking again."""
    moments = [snapshot.next_timer, snapshot.opens_at if snapshot.opens_at > snapshot.now else None]
    if snapshot.sub_queues:  # Nothing rings the doorbell when a batch turns out to be slow.
        moments += (at for one in snapshot.tickets if (at := one.started + SLOW_SLOT) > snapshot.now)
    return max(
        0, min([LONGEST_POLL_INTERVAL, *(moment - snapshot.now for moment in moments if moment is not None)])
    )
