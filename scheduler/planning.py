"""What to run next. These are pure functions of a survey, which includes the time.

Celery gets only as many tasks as there are free slots. The rest waits here, where it can be overtaken.
"""

import dataclasses
import math
from collections.abc import Iterator, Sequence

from ..store.membership.heartbeats import Presence, Service
from ..store.workqueue.queue import Line, Offer, Survey, Ticket

LARGEST_BATCH = 128
BATCH_SECONDS = 1.0  # a worker cuts a batch short if a key is slow, or a change waits elsewhere
FIRST_BATCH = 8  # before a controller's pace is known
BACKLOG_TURN = 5  # every fifth task goes to the backlog, so that it finishes under constant change
LONGEST_NAP = 0.5


def plan(survey: Survey) -> list[Offer]:
    if survey.now < survey.opens_at:
        return []
    lines, tickets = list(survey.lines), list(survey.tickets)
    offers: list[Offer] = []
    teams = {name: _Team(name, survey.workers) for name in {line.controller for line in lines}}
    while lines := [line for line in lines if teams[line.controller].room(line, tickets, survey) > 0]:
        turn = survey.turn + len(offers) + 1
        lane = "backlog" if turn % BACKLOG_TURN == 0 else "fresh"
        line = min(lines, key=lambda line: (line.lane != lane, line.turn))
        size = _batch_size(
            line.depth, teams[line.controller].width(line, survey), survey.paces.get(line.controller)
        )
        offers.append(Offer(line.controller, line.lane, line.cluster, size))
        tickets.append(Ticket(line.controller, line.lane, line.cluster))
        lines.remove(line)
        if line.depth > size:
            lines.append(dataclasses.replace(line, depth=line.depth - size, turn=turn))
    return offers


def _batch_size(depth: int, slots: int, pace: float | None) -> int:
    """One key if each can have a slot; else enough to be worth a message, and too few to be slow.

    It is no more than one slot's share, so that the last keys of a line do not all wait in one task.
    """
    affordable = FIRST_BATCH if pace is None else int(BATCH_SECONDS / max(pace, 1e-6))
    return max(1, min(LARGEST_BATCH, affordable, math.ceil(depth / slots)))


class _Team:
    """The workers that run one controller. They may run others too."""

    def __init__(self, controller: str, workers: Sequence[Presence]) -> None:
        members = [worker for worker in workers if controller in worker.controllers]
        self._ids = {worker.id for worker in members}
        self._slots = sum(worker.slots for worker in members)
        self._controllers = {name for worker in members for name in worker.controllers}
        self._limit = min(
            filter(None, (w.controllers[controller].concurrency for w in members)), default=None
        )

    def width(self, line: Line, survey: Survey) -> int:
        """How many tasks the line may have at best."""
        return self.room(line, (), survey)

    def room(self, line: Line, tickets: Sequence[Ticket], survey: Survey) -> int:
        """How many more tasks the line may have now."""
        busy = [
            t for t in tickets if (t.worker in self._ids if t.worker else t.controller in self._controllers)
        ]
        limits = [self._slots - len(busy)]
        if self._limit:
            limits.append(self._limit - sum(ticket.controller == line.controller for ticket in tickets))
        spare = self._slots // 4
        if survey.cluster_count > 1:  # a cluster that stops answering must not get to hold every slot
            cap = max(1, self._slots - max(1, spare))
            limits.append(cap - sum(ticket.cluster == line.cluster for ticket in busy))
        if line.lane == "backlog":  # so that a change finds a slot free
            limits.append(self._slots - spare - sum(ticket.lane == "backlog" for ticket in busy))
        return min(limits)


@dataclasses.dataclass(frozen=True)
class RevisionChange:
    controller: str
    live: frozenset[str]
    resync: Sequence[Service]  # whose keys must be queued first


def revision_changes(survey: Survey) -> Iterator[RevisionChange]:
    """A controller's keys must all run again once a revision that may have run any of them has gone."""
    services: dict[str, list[Service]] = {}
    for worker in survey.workers:
        for name, service in worker.controllers.items():
            services.setdefault(name, []).append(service)
    for name, running in services.items():
        live, known = frozenset(one.revision for one in running), survey.revisions.get(name, frozenset())
        if live != known:
            yield RevisionChange(name, live, resync=running if known - live else ())


def nap(survey: Survey) -> float:
    """How long to wait for news before looking again."""
    moments = [survey.next_timer, survey.opens_at if survey.opens_at > survey.now else None]
    return max(0, min([LONGEST_NAP, *(moment - survey.now for moment in moments if moment is not None)]))
