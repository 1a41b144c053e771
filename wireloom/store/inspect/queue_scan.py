"""The state of every work item in the queue. It is read in short steps, so Redis is never blocked.

Work items and failures stay text here, since parsing 100,000 would take longer than reading them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Literal, get_args

import orjson

from ..redis.connection import SCAN_STEP, Connection
from ..work_items import FailureState, LastFailure, WorkItem
from .reports import Backlog, Reports


@dataclass(slots=True)
class ItemReport:
    item: WorkItem
    activity: Literal["running", "waiting", "scheduled"] | None = None
    last_failure: LastFailure | None = None
    due_in: float | None = None  # seconds; None while it runs, or if only a change will wake it

    @property
    def state(self) -> str:
        """Why it is not finished, unless it is running at this moment."""
        failure = self.last_failure
        return failure.state if failure and self.activity != "running" else self.activity or "idle"


@dataclass
class Load:
    """The keys of a controller, of a cluster, or of all."""

    keys: Counter[str] = field(default_factory=Counter)  # by state
    longest_wait: float = 0


class Loads:
    def __init__(self) -> None:
        self.total = Load()
        self.of_controller, self.of_cluster = defaultdict[str, Load](Load), defaultdict[str, Load](Load)

    def containing(self, controller: str, cluster: str) -> tuple[Load, ...]:
        return self.total, self.of_controller[controller], self.of_cluster[cluster]


@dataclass(frozen=True)
class QueueScan:
    """A work item that moves during the scan has its later state."""

    now: float
    timers: Mapping[str, bytes]
    backlog: Sequence[Backlog]
    queued: Set[str]
    running: Set[str]
    failures: Mapping[str, bytes]  # Each is a LastFailure as it is stored.

    @cached_property
    def by_state(self) -> dict[str, Set[str]]:
        """A work item that fails counts as failing while it is tried again, too."""
        failed: dict[str, set[str]] = {state: set() for state in get_args(FailureState)}
        failing = failed["failing"]  # A state that only a later release has counts as this one.
        for name, text in self.failures.items():
            failed.get(orjson.loads(text)["state"], failing).add(name)
        return {
            **failed,
            "running": self.running,
            "waiting": set(self.queued).difference(self.running, self.failures),
            "scheduled": set(self.timers).difference(self.queued, self.running, self.failures),
        }

    @cached_property
    def loads(self) -> Loads:
        loads = Loads()
        for state, names in self.by_state.items():
            for place, count in Counter(name.partition("/")[0] for name in names).items():
                for load in loads.containing(*place.split(":", 1)):
                    load.keys[state] += count
        for sub_queue in self.backlog:
            for load in loads.containing(sub_queue.controller, sub_queue.cluster):
                load.longest_wait = max(load.longest_wait, sub_queue.age)
        return loads

    def with_error(self, word: str) -> set[str]:
        """The work items whose error has a word, which is given in lower case."""
        return {name for name, text in self.failures.items() if word in orjson.loads(text)["error"].lower()}

    def report(self, name: str) -> ItemReport:
        failure = self.failures.get(name)
        report = ItemReport(
            WorkItem.parse(name), last_failure=LastFailure.decode(failure) if failure else None
        )
        if name in self.running:
            report.activity = "running"
        elif name in self.queued:
            report.activity, report.due_in = "waiting", 0
        elif name in self.timers:
            report.activity, report.due_in = "scheduled", max(float(self.timers[name]) - self.now, 0)
        return report


def scan_queue(connection: Connection) -> QueueScan:
    reports, keys, now = Reports(connection), connection.keys, connection.now()
    timers = connection.scan_all("ZSCAN", keys.timers)
    backlog = reports.backlog()
    queued = set(chain.from_iterable(_members(connection, backlog)))
    claimed = {ticket for ticket, lease in reports.batch_leases().items() if lease.worker}
    dispatched = connection.scan_all("HSCAN", keys.dispatched)
    queued.update(dispatched)
    running = {name for name, ticket in dispatched.items() if ticket.decode() in claimed}
    return QueueScan(now, timers, backlog, queued, running, connection.scan_all("HSCAN", keys.last_failures))


def _members(connection: Connection, backlog: Sequence[Backlog]) -> Iterator[Iterable[str]]:
    """Those of each sub-queue. Short ones share a round trip, since a fleet has thousands of them."""
    with connection.commands() as client, client.pipeline(transaction=False) as batch:
        asked = 0
        for one in backlog:
            sub_queue = connection.keys.sub_queue(one.controller, one.lane, one.cluster)
            if one.depth > SCAN_STEP:
                yield connection.scan_all("ZSCAN", sub_queue)
                continue
            batch.zrange(sub_queue, 0, 2 * SCAN_STEP)
            if (asked := asked + one.depth) >= SCAN_STEP:
                yield from (map(bytes.decode, names) for names in batch.execute())
                asked = 0
        yield from (map(bytes.decode, names) for names in batch.execute())
