"""The queue as schedulers see it. What is due lives here; a Celery message only points at a ticket."""

import itertools
import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import orjson

from .. import records
from ..membership.heartbeats import Heartbeat
from ..redis.connection import Connection
from ..work_items import RUN_LEASE, Lane, WorkItem, retry_delay

DISPATCH_LEASE = 5.0  # how long a ticket waits for a worker before its message counts as lost
_WAKE_STEP = 1000
_FAILURES_TO_LONGEST_DELAY = 12


@dataclass(frozen=True, slots=True)
class SubQueue:
    """The jobs of one controller that wait in one lane for one cluster. The lowest turn is next."""

    controller: str
    lane: Lane
    cluster: str
    depth: int
    turn: int


@dataclass(frozen=True, slots=True)
class BatchLease:
    """A batch that has left its line. It has a worker once it is claimed."""

    controller: str
    lane: Lane
    cluster: str
    since: float = 0
    worker: str = ""
    started: float = 0


@dataclass(frozen=True, slots=True)
class DispatchRequest:
    controller: str
    lane: Lane
    cluster: str
    size: int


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


class WorkQueue:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def wake(self, work_items: Iterable[WorkItem | str], lane: Lane, *, cause: str) -> None:
        names = map(str, work_items)
        while step := list(itertools.islice(names, _WAKE_STEP)):
            self._connection.run("workqueue/wake", {"jobs": step, "lane": lane, "cause": cause})

    def open_now(self) -> None:
        """Skip the wait for runs of an earlier Redis. Only for one that is known to have had none."""
        with self._connection.commands() as client:
            client.hset(self._connection.keys.meta, "opens_at", 0)

    def snapshot(self) -> QueueSnapshot:
        reply = orjson.loads(self._connection.run("workqueue/snapshot", {"lease": RUN_LEASE}))
        reply["sub_queues"] = [SubQueue(**sub_queue) for sub_queue in reply.pop("lines")]
        reply["workers"] = [records.decode(Heartbeat, text) for text in reply["workers"].values()]
        reply["tickets"] = [records.decode(BatchLease, text) for text in reply["tickets"]]
        reply["expired"] = list(reply["expired"])
        reply["paces"] = {name: float(pace) for name, pace in reply["paces"].items()}
        reply["revisions"] = {name: frozenset(text.split()) for name, text in reply["revisions"].items()}
        return QueueSnapshot(**reply)

    def dispatch(self, requests: Sequence[DispatchRequest], *, turn: int) -> dict[str, list[WorkItem]]:
        """The jobs of each new ticket; none if another scheduler has acted since the survey's `turn`."""
        tickets = [str(uuid.uuid4()) for _ in requests]
        named = [
            {
                "ticket": ticket,
                "controller": o.controller,
                "lane": o.lane,
                "cluster": o.cluster,
                "size": o.size,
            }
            for ticket, o in zip(tickets, requests, strict=True)
        ]
        batches = (
            self._connection.run(
                "workqueue/dispatch", {"offers": named, "turn": turn, "lease": DISPATCH_LEASE}
            )
            or ()
        )
        return {
            ticket: list(map(WorkItem.parse, work_items))
            for ticket, work_items in zip(tickets, batches, strict=False)
            if work_items
        }

    def expire(self, ticket: str, *, error: str, known_dead: bool = False) -> list[WorkItem]:
        """Take back a ticket whose lease is over, and return the jobs that it was running."""
        delays = [retry_delay(failures) for failures in range(1, _FAILURES_TO_LONGEST_DELAY)]
        args = {"ticket": ticket, "error": error, "known_dead": known_dead, "delays": delays}
        return list(map(WorkItem.parse, self._connection.run("workqueue/expire", args)))

    def busy_clusters(self) -> set[str]:
        """Those of which a worker has claimed keys."""
        return {ticket.cluster for ticket in self.tickets().values() if ticket.worker}

    def tickets(self) -> dict[str, BatchLease]:
        with self._connection.commands() as client:
            stored = client.hgetall(self._connection.keys.batch_leases)
        return {id.decode(): records.decode(BatchLease, text) for id, text in stored.items()}

    def revisions(self, controller: str) -> list[str]:
        """Those that a scheduler last saw alive."""
        with self._connection.commands() as client:
            text: bytes = client.hget(self._connection.keys.revisions, controller) or b""
        return text.decode().split()

    def record_revisions(self, controller: str, revisions: Iterable[str]) -> None:
        with self._connection.commands() as client:
            client.hset(self._connection.keys.revisions, controller, " ".join(sorted(revisions)))

    def wait_for_news(self, timeout: float) -> None:
        """Return when a job is queued or a slot is freed, or after `timeout`."""
        with self._connection.commands() as client:
            client.blpop([self._connection.keys.doorbell], timeout=max(timeout, 0.01))  # 0 is for ever
