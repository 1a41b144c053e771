"""How much room the workers have for a sub-queue. They have three things to give:

- A *slot* is a share of a CPU. A batch has one until its worker says that all of its keys only wait.
- A *thread* runs one key. A worker has `--threads` of them for each slot. Async controllers have
  `--coroutines` in their place, which are counted in the same way, but apart.
- The *reserve* is a quarter as many threads again. It is for a sub-queue that has next to nothing running,
  when slow keys have taken every slot or thread that it could use.
"""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..store.membership.heartbeats import Heartbeat
from ..store.workqueue.queue import BatchLease, BatchLoad, DispatchRequest, QueueSnapshot, SubQueue

SLOW_SLOT = 0.25  # A batch that has had its slot for less than this is likely to give it back soon.


class Room(NamedTuple):
    """What a sub-queue's next batch may have."""

    threads: int
    slots: int  # how many the sub-queue may have when nothing else runs
    reserve: bool = False
    share: float = 1  # of the threads that its controller's batches usually have


class Capacity:
    """What is free in a snapshot, less what has been planned since."""

    def __init__(self, snapshot: QueueSnapshot) -> None:
        self._tasks = Counter(lease.controller for lease in snapshot.tickets)
        self._limits: dict[str, int | None] = {}
        self._group_of: dict[tuple[str, str], _WorkerGroup] = {}  # by controller and revision
        self._groups: dict[tuple[tuple[str, bool], ...], _WorkerGroup] = {}
        for name, revision in {(one.controller, one.revision) for one in snapshot.sub_queues}:
            members = [worker for worker in snapshot.workers if worker.runs(name, revision)]
            ids = tuple((one.id, _is_async(snapshot, one.id, name)) for one in members)
            if ids not in self._groups:
                self._groups[ids] = _WorkerGroup(members, name, snapshot)
            self._group_of[name, revision] = self._groups[ids]
            limits = (
                worker.controllers[name].concurrency for worker in snapshot.workers if worker.runs(name)
            )
            self._limits[name] = min(filter(None, limits), default=None)

    def room(self, sub_queue: SubQueue) -> Room | None:
        room = self._group_of[sub_queue.controller, sub_queue.revision].room(sub_queue)
        if not (room and (limit := self._limits[sub_queue.controller])):
            return room
        # `concurrency=` is kept by counting tasks, each of which runs one key at a time.
        if self._tasks[sub_queue.controller] >= limit:
            return None
        return Room(1, min(limit, room.slots), room.reserve)

    def take(self, request: DispatchRequest) -> None:
        self._tasks[request.controller] += 1
        lease = BatchLease(request.controller, request.lane, request.cluster)
        for group in self._groups.values():
            group.count(lease, BatchLoad(request.threads, reserve=request.reserve, revision=request.revision))


class _Tally:
    """Counts batches or threads: in all, and by what must not take all of them."""

    def __init__(self) -> None:
        self.all = self.backlog = 0
        self.controllers: Counter[str] = Counter()
        self.clusters: Counter[str] = Counter()

    def add(self, lease: BatchLease) -> None:
        self.all += 1
        self.backlog += lease.lane == "backlog"
        self.controllers[lease.controller] += 1
        self.clusters[lease.cluster] += 1


class _WorkerGroup:
    """The workers that run one controller, and what they have been given of any controller."""

    def __init__(self, members: Sequence[Heartbeat], controller: str, snapshot: QueueSnapshot) -> None:
        self._now, self._is_fleet = snapshot.now, snapshot.cluster_count > 1
        self._served = {  # A ticket with no revision is for any worker of its controller.
            (name, revision)
            for worker in members
            for name, info in worker.controllers.items()
            for revision in ("", info.revision)
        }
        # A worker that does not say how many threads it has is counted in slots alone.
        threads = {one.id: snapshot.threads.get(one.id, 1) for one in members}
        self._widths: Mapping[str, int] = threads | {
            id: snapshot.coroutines[id].coroutines for id in threads if _is_async(snapshot, id, controller)
        }
        # Those that draw on the same threads, or the same coroutines.
        self._rivals = {
            name
            for one in members
            for name in one.controllers
            if _is_async(snapshot, one.id, name) == _is_async(snapshot, one.id, controller)
        }
        self._width = max(self._widths.values(), default=1)
        self._slots = sum(worker.slots for worker in members)
        self._free_threads = sum(worker.slots * self._widths[worker.id] for worker in members)
        self._reserve = sum(_reserve_of(worker.slots, threads[worker.id]) for worker in members)
        self._in_slots, self._new_in_slots, self._in_reserve = _Tally(), _Tally(), _Tally()
        self._threads: Counter[tuple[str, str, str]] = Counter()  # by sub-queue
        self._running: set[str] = set()  # the controllers that have a batch
        loads = itertools.chain(snapshot.loads, itertools.repeat(BatchLoad()))
        for lease, load in zip(snapshot.tickets, loads, strict=False):
            self.count(lease, load)

    def count(self, lease: BatchLease, load: BatchLoad) -> None:
        wanted = lease.controller, load.revision
        if not (lease.worker in self._widths if lease.worker else wanted in self._served):
            return
        threads = min(load.threads, self._widths.get(lease.worker, self._width))
        self._threads[lease.controller, lease.lane, lease.cluster] += threads
        self._running.add(lease.controller)
        if load.reserve:
            self._in_reserve.add(lease)
            return
        if lease.controller in self._rivals:
            self._free_threads -= threads
        if not load.waiting:
            self._in_slots.add(lease)
            if not lease.worker or self._now - lease.started < SLOW_SLOT:
                self._new_in_slots.add(lease)

    def room(self, sub_queue: SubQueue) -> Room | None:
        slots = self._free_slots(sub_queue, _Tally())
        if self._free_threads > 0 and self._free_slots(sub_queue, self._in_slots) > 0:
            threads = min(self._width, self._free_threads)
            return Room(threads, slots, share=threads / self._width)
        if self._free_slots(sub_queue, self._new_in_slots) > 0 and self._may_use_reserve(sub_queue):
            return Room(1, slots, reserve=True, share=1 / self._width)
        return None

    def _free_slots(self, sub_queue: SubQueue, taken: _Tally) -> int:
        limits, spare = [self._slots - taken.all], self._slots // 4
        if self._is_fleet:
            limits.append(slots_of_a_cluster(self._slots) - taken.clusters[sub_queue.cluster])
        if sub_queue.lane == "backlog":  # With four slots or more, some stay free for changes.
            limits.append(self._slots - spare - taken.backlog)
        return min(limits)

    def _may_use_reserve(self, sub_queue: SubQueue) -> bool:
        """One controller, or one cluster of several, gets half of it at most.

        Its last quarter is for the changes of controllers that have nothing running, and the backlog leaves
        one thread more, for any change.
        """
        taken, half, quarter = self._in_reserve, self._reserve // 2, self._reserve // 4
        is_shut_out = sub_queue.lane == "fresh" and sub_queue.controller not in self._running
        return (
            taken.all < self._reserve - (0 if is_shut_out else quarter)
            and self._threads[sub_queue.controller, sub_queue.lane, sub_queue.cluster] <= quarter
            and taken.controllers[sub_queue.controller] < half
            and not (self._is_fleet and taken.clusters[sub_queue.cluster] >= half)
            and not (sub_queue.lane == "backlog" and taken.backlog >= self._reserve - quarter - 1)
        )


def slots_of_a_cluster(slots: int) -> int:
    """One busy cluster must not occupy every slot."""
    return max(1, slots - max(1, slots // 4))


def _is_async(snapshot: QueueSnapshot, worker: str, controller: str) -> bool:
    return worker in snapshot.coroutines and controller in snapshot.coroutines[worker].async_controllers


def _reserve_of(slots: int, threads: int) -> int:
    """`--threads 1` promises an operator that its keys never share a slot."""
    return max(2, slots * threads // 4) if threads > 1 else 0
