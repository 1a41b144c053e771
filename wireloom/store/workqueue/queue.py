"""The queue as schedulers see it. What is due lives here; a Celery message only points at a ticket."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import orjson

from .. import records
from ..membership.heartbeats import Heartbeat, Width
from ..redis.connection import Repository
from ..rollouts.routes import Routes
from ..work_items import RUN_LEASE, Lane, WorkItem, retry_delay
from .allowances import Allowance, new_ticket

DISPATCH_LEASE = 5.0  # how long a ticket waits for a worker before its message counts as lost
LONGEST_POLL_INTERVAL = 0.5  # A scheduler takes a snapshot this often even if nothing rings the doorbell.
OFFER_LIFETIME = 1
_WAKE_STEP = 1000
_DISPATCH_STEP = 16  # batches in one call
_FAILURES_TO_LONGEST_DELAY = 12
_ISOLATION = 900  # Seconds for which a key that may kill its process gets its own. It outlasts any back-off.


@dataclass(frozen=True, slots=True)
class SubQueue:
    """The work items of one controller that wait in one lane for one cluster. The lowest turn is next."""

    controller: str
    lane: Lane
    cluster: str
    depth: int
    turn: int
    revision: str = ""  # that its keys must run on, while stages are set


@dataclass(frozen=True, slots=True)
class BatchLease:
    """The lease on a dispatched batch. It has a worker once it is claimed."""

    controller: str
    lane: Lane
    cluster: str
    since: float = 0
    worker: str = ""
    started: float = 0


@dataclass(frozen=True, slots=True)
class BatchLoad:
    """What a dispatched batch takes of its worker."""

    threads: int = 1
    waiting: bool = False  # Its keys have all started and need no CPU, so it has given its slot back.
    reserve: bool = False
    revision: str = ""


@dataclass(frozen=True)
class DispatchRequest:
    """A scheduler's wish for a batch of up to `size` work items from one sub-queue."""

    controller: str
    lane: Lane
    cluster: str
    size: int
    threads: int = 0  # with the fields below, the batch's Allowance
    reserve: bool = False
    crowded: bool = False
    revision: str = ""

    @property
    def allowance(self) -> Allowance:
        return Allowance(self.threads, self.reserve, crowded=self.crowded, revision=self.revision)


@dataclass(frozen=True)
class QueueSnapshot:
    """The queue at one moment. Times are seconds on Redis's clock."""

    now: float
    opens_at: float
    turn: int
    cluster_count: int
    sub_queues: Sequence[SubQueue]
    workers: Sequence[Heartbeat]
    tickets: Sequence[BatchLease]
    expired: Sequence[str]
    paces: Mapping[str, float]  # the seconds that a key of each controller has lately taken
    revisions: Mapping[str, frozenset[str]]  # those alive since all of a controller's keys were last queued
    next_timer: float | None = None
    loads: Sequence[BatchLoad] = ()  # of each of `tickets`
    threads: Mapping[str, int] = field(default_factory=dict)  # for each slot, of the workers that say so
    coroutines: Mapping[str, Width] = field(default_factory=dict)  # of the workers with async controllers
    routes: Routes | None = None  # None if any worker may run any key


class WorkQueue(Repository):
    """Wakes work items, dispatches them in batches, and takes back the batches whose leases expire."""

    def wake(self, work_items: Iterable[WorkItem | str], lane: Lane, *, cause: str) -> None:
        names = map(str, work_items)
        while step := list(itertools.islice(names, _WAKE_STEP)):
            self._connection.run("workqueue/wake", {"items": step, "lane": lane, "cause": cause})

    def open_now(self) -> None:
        """Skip the wait for runs that began before Redis was emptied. Only if there can be none."""
        self._connection.command("HSET", self._keys.meta, "opens_at", 0)

    def snapshot(self, *, for_offer: bool = False) -> QueueSnapshot:
        args = {"lease_seconds": RUN_LEASE, "offer_lifetime": for_offer and OFFER_LIFETIME}
        text, heartbeats, leases = self._connection.run("workqueue/snapshot", args)
        reply = orjson.loads(text)
        reply["workers"] = list(map(_heartbeat, heartbeats))
        reply["routes"] = Routes.decode(reply["routes"]) if "routes" in reply else None
        reply["sub_queues"] = [
            one
            for one in (SubQueue(**fields) for fields in reply["sub_queues"])
            if any(worker.runs(one.controller, one.revision) for worker in reply["workers"])
        ]
        reply["tickets"] = [_lease(lease) for _, lease, _, _ in leases]
        reply["loads"] = [_load(ticket.decode(), size, bool(waiting)) for ticket, _, size, waiting in leases]
        reply["threads"] = dict(reply["threads"])
        reply["coroutines"] = {
            id: records.decode(Width, one) for id, one in dict(reply["coroutines"]).items()
        }
        reply["expired"] = list(reply["expired"])
        reply["paces"] = {name: float(pace) for name, pace in reply["paces"].items()}
        reply["revisions"] = {name: frozenset(text.split()) for name, text in reply["revisions"].items()}
        return QueueSnapshot(**reply)

    def dispatch(self, requests: Sequence[DispatchRequest], *, turn: int) -> dict[str, list[WorkItem]]:
        """The new batches by ticket. It stops if another scheduler has acted since the snapshot's `turn`."""
        named = [vars(one) | {"ticket": new_ticket(one.allowance)} for one in requests]
        batches = []
        for first in range(0, len(named), _DISPATCH_STEP):
            step = named[first : first + _DISPATCH_STEP]
            args = {"requests": step, "turn": turn + first, "lease_seconds": DISPATCH_LEASE}
            if not (reply := self._connection.run("workqueue/dispatch", args)):
                break
            batches += reply
        return {ticket.decode(): list(map(WorkItem.parse, items)) for ticket, items in batches if items}

    def expire(
        self, ticket: str, *, error: str, known_dead: bool = False, blame: bool = True, isolate: int = 0
    ) -> list[WorkItem]:
        """Take back a batch whose lease is over, and return the work items that were running.

        With `blame`, a work item that was alone in the batch fails with `error`. With `isolate`, they next
        run in groups of that many, each in a process of its own.
        """
        delays = [retry_delay(failures) for failures in range(1, _FAILURES_TO_LONGEST_DELAY)]
        args = {"ticket": ticket, "error": error, "known_dead": known_dead, "delays": delays}
        args |= {"blame": blame, "isolation": isolate > 0 and _ISOLATION, "group": int(isolate)}
        return list(map(WorkItem.parse, self._connection.run("workqueue/expire", args)))

    def withdraw(self, ticket: str) -> None:
        """Put a batch back in the queue, unless it has been claimed."""
        args = {"ticket": ticket, "known_dead": True, "only_unclaimed": True}
        self._connection.run("workqueue/expire", args)

    def busy_clusters(self) -> set[str]:
        """The clusters whose keys are running."""
        return {lease.cluster for lease in self.tickets().values() if lease.worker}

    def tickets(self) -> dict[str, BatchLease]:
        stored = self._connection.hgetall(self._keys.batch_leases)
        return {ticket: records.decode(BatchLease, text) for ticket, text in stored.items()}

    def revisions(self, controller: str) -> list[str]:
        """The controller's revisions that a scheduler last saw getting keys."""
        return self._connection.hget(self._keys.revisions, controller).split()

    def record_revisions(self, controller: str, revisions: Iterable[str]) -> None:
        self._connection.command("HSET", self._keys.revisions, controller, " ".join(sorted(revisions)))

    def wait_for_news(self, timeout: float) -> None:
        """Return when a work item is queued or a slot is freed, or after `timeout`."""
        self._connection.command("BLPOP", self._keys.doorbell, max(timeout, 0.01))  # 0 would be for ever


@lru_cache(maxsize=256)
def _heartbeat(text: bytes) -> Heartbeat:
    """A worker's record never changes, and is long if it has many controllers."""
    return records.decode(Heartbeat, text)


@lru_cache(maxsize=1024)
def _lease(text: bytes) -> BatchLease:
    """A batch that waits is in many snapshots."""
    return records.decode(BatchLease, text)


@lru_cache(maxsize=1024)
def _load(ticket: str, size: int, waiting: bool) -> BatchLoad:
    allowance = Allowance.of(ticket)
    return BatchLoad(min(size, allowance.threads or size), waiting, allowance.reserve, allowance.revision)
