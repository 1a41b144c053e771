"""The queue as workers see it: claim a ticket, then settle each of its work items."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import orjson

from ...model.keys import Key
from .. import records
from ..cache.compression import unpack
from ..membership.registry import Member
from ..reads import MOST_READS, Reader
from ..redis.connection import Repository
from ..work_items import RUN_LEASE, Lane, LastFailure, WorkItem
from .counts import BUCKETS, Usage
from .placements import Placement
from .queue import LONGEST_POLL_INTERVAL

ORPHAN_LIFETIME = 3600  # how long a key with no object is still woken by what it read
_PREFETCH_PER_ITEM = 16
_OWN_CLUSTER = ""


class Assignment(NamedTuple):
    """A work item, and what its earlier runs left."""

    item: WorkItem
    reads: frozenset[str]
    memo: dict[str, str]
    last_failure: LastFailure | None
    suspect: bool  # the caches may lack a write of an earlier run
    placement: Placement | None = None  # of a delivery key


@dataclass(frozen=True)
class Claim:
    """All that a worker needs to start a batch."""

    ticket: str
    member: Member | None  # None if the cluster has been removed
    assignments: Sequence[Assignment]
    prefetched: dict[str, bytes | None]  # bodies by topic; None for an object known to be absent
    registry_doubted: bool = False  # Redis has lost writes, and the Secrets have not been read since
    caches_doubted: bool = False  # Redis has lost writes, and the watches may not have brought them back
    lane: Lane = "fresh"
    is_cleared: bool = False  # Its cluster is not paused, has no cooldown and has not tripped its breaker.


class Traceback(NamedTuple):
    """Of the first key of a batch to meet a bug, from the operator's function down, and redacted."""

    key: Key
    text: str


class Outcome(NamedTuple):
    """How a run ended, and what to keep for the next."""

    item: WorkItem
    after: float | None = None  # run again in this many seconds, unless an earlier time is set
    reset_timer: bool = False  # drop that earlier time
    last_failure: LastFailure | None = None
    suspect: bool = False
    abandoned: bool = False  # it may still be running, so changes wait for its back-off
    orphan: bool = False  # it has no object, and is forgotten after ORPHAN_LIFETIME
    forget: bool = False  # drop all that is stored of it
    forgiven: Sequence[str] = ()  # causes that are only the echo of the run's own writes
    unread: Sequence[str] = ()  # tracked reads of earlier runs that this one did not repeat
    memo: Mapping[str, str] | None = None  # None keeps the stored one
    wrote: Sequence[str] = ()  # the first few objects, in the form of causes
    fulfilled: str | None = None  # of a delivery key: the placement that it has carried out, or ""
    held: str = ""  # the run's Deletions that are held, encoded
    is_midway: bool = False  # Although it has not failed, what is held or approved must stay.
    usage: Usage | None = None
    traceback: Traceback | None = None  # for Flower; it is not stored


@dataclass(frozen=True)
class BatchNews:
    """News for the part of a batch that is not settled yet."""

    woken: frozenset[WorkItem] = frozenset()  # since the claim
    should_make_way: bool = False  # a change waits for the slot


class Tickets(Repository):
    """Claims a batch's lease for a worker, renews it, and records how each work item's run ended."""

    def claim(
        self,
        ticket: str,
        worker: str,
        primaries: Mapping[str, str],
        owned: Sequence[Mapping[str, str]] = (),
        *,
        home: str | None = None,
    ) -> Claim | None:
        """None if the ticket has expired or been claimed.

        `primaries` gives the caches of the keys' own kind by namespace, and `owned` those of each child kind.
        Delivery keys have their objects in the cluster `home`.
        """
        args = {"ticket": ticket, "worker": worker, "primaries": primaries, "owned": owned, "home": home}
        limits = {"lease_seconds": RUN_LEASE, "prefetch": _PREFETCH_PER_ITEM, "most_reads": MOST_READS}
        reply = self._connection.run("workqueue/claim", args | limits)
        if reply is None:
            return None
        answer = orjson.loads(reply[0])
        columns = (answer[name] for name in ("items", "reads", "memos", "last_failures", "suspects"))
        placements = answer.get("placements") or [None] * len(answer["items"])
        assignments = [
            Assignment(
                WorkItem.parse(item),
                frozenset(reads),
                orjson.loads(memo) if memo else {},
                LastFailure.decode(last_failure) if last_failure else None,
                answer["doubted"] or bool(suspect),
                Placement.decode(placement) if placement else None,
            )
            for item, reads, memo, last_failure, suspect, placement in zip(*columns, placements, strict=True)
        ]
        member = Member.decode(answer["member"]) if answer["member"] else None
        bodies = (body and unpack(body) for body in reply[1])
        prefetched = dict(zip(answer["topics"], bodies, strict=True))
        doubts = answer["registry_doubted"], answer["doubted"]
        return Claim(ticket, member, assignments, prefetched, *doubts, answer["lane"], answer["is_cleared"])

    def reader(self, ticket: str, item: WorkItem) -> Reader:
        return Reader(self._connection, item, ticket)

    def replace_memo(self, ticket: str, item: WorkItem, memo: Mapping[str, str]) -> str:
        """While the work item runs. Returns the ticket of its last run that was settled."""
        args = {"ticket": ticket, "item": str(item)}
        return str(self._connection.run("workqueue/replace_memo", args, [orjson.dumps(memo)]).decode())

    def settle(
        self,
        ticket: str,
        outcomes: Sequence[Outcome] = (),
        *,
        unstarted: Sequence[WorkItem] = (),
        pace: float | None = None,
        rivals: Sequence[str] = (),
    ) -> BatchNews:
        """Record outcomes, and renew the lease on the batch's other work items. Raises Fenced if it is lost.

        `rivals` are the controllers that share the worker's slots.
        """
        args = {
            "ticket": ticket,
            "outcomes": list(map(_encode, outcomes)),
            "counts": _counts_of(outcomes),
            "unstarted": list(map(str, unstarted)),
            "pace": pace,
            "rivals": rivals,
            "lease_seconds": RUN_LEASE,
            "orphan_lifetime": ORPHAN_LIFETIME,
            "longest_poll": LONGEST_POLL_INTERVAL,
        }
        if not (reply := self._connection.run("workqueue/settle", args)):
            return BatchNews()
        return BatchNews(frozenset(map(WorkItem.parse, reply[0])), bool(reply[1]))


def _encode(outcome: Outcome) -> dict[str, object]:
    fields: dict[str, object] = {name: value for name, value in outcome._asdict().items() if value}
    fields.pop("usage", None)
    fields.pop("traceback", None)
    fields["item"] = str(outcome.item)
    if outcome.after is not None:
        fields["after"] = outcome.after
    if outcome.fulfilled is not None:
        fields["fulfilled"] = outcome.fulfilled
    if outcome.last_failure:
        fields["last_failure"] = records.encode(outcome.last_failure)
    if outcome.memo is not None:
        fields["memo"] = orjson.dumps(outcome.memo).decode() if outcome.memo else ""
    return fields


def _counts_of(outcomes: Sequence[Outcome]) -> list[tuple[str, str, int]]:
    """What to add, by cluster and field. The outcomes are of one batch."""
    if not (usages := [one.usage for one in outcomes if one.usage]):
        return []
    results = Counter(
        one.last_failure.state if one.last_failure else "success" for one in outcomes if one.usage
    )
    buckets = Counter(bisect_left(BUCKETS, one.seconds) for one in usages)
    calls = Counter(call for one in usages for call in one.calls)
    controller = outcomes[0].item.controller
    return [
        (_OWN_CLUSTER, f"{controller}|microseconds|", round(sum(one.seconds for one in usages) * 1e6)),
        *((_OWN_CLUSTER, f"{controller}|runs|{result}", count) for result, count in results.items()),
        *((_OWN_CLUSTER, f"{controller}|bucket|{BUCKETS[at]}", count) for at, count in buckets.items()),
        *((cluster, f"{controller}|calls|{ending}", count) for (cluster, ending), count in calls.items()),
    ]
