"""The counts behind the metrics. They are summed in Redis, so they are right for any number of workers."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from .connection import Connection

if TYPE_CHECKING:
    from .tickets import Outcome

BUCKETS = (0.005, 0.025, 0.1, 0.5, 2.5, 10.0, 60.0, float("inf"))  # of a run's seconds
_OWN_CLUSTER = ""


class Usage(NamedTuple):
    seconds: float
    calls: Sequence[tuple[str, str]]  # each with its cluster and how it ended


class Count(NamedTuple):
    """Of `runs` by result, `calls` by ending, runs by `bucket`, or their `microseconds`."""

    cluster: str
    controller: str
    what: str
    detail: str
    value: int


def counts_of(outcomes: Sequence["Outcome"]) -> list[tuple[str, str, int]]:
    """What to add, by cluster and field. The outcomes are of one ticket."""
    if not (usages := [one.usage for one in outcomes if one.usage]):
        return []
    results = Counter(one.trouble.state if one.trouble else "success" for one in outcomes if one.usage)
    buckets = Counter(bisect_left(BUCKETS, one.seconds) for one in usages)
    calls = Counter(call for one in usages for call in one.calls)
    controller = outcomes[0].job.controller
    return [
        (_OWN_CLUSTER, f"{controller}|microseconds|", round(sum(one.seconds for one in usages) * 1e6)),
        *((_OWN_CLUSTER, f"{controller}|runs|{result}", count) for result, count in results.items()),
        *((_OWN_CLUSTER, f"{controller}|bucket|{BUCKETS[at]}", count) for at, count in buckets.items()),
        *((cluster, f"{controller}|calls|{ending}", count) for (cluster, ending), count in calls.items()),
    ]


def read_counts(connection: Connection, clusters: Sequence[str]) -> Iterator[Count]:
    with connection.commands() as client, client.pipeline(transaction=False) as batch:
        for cluster in clusters:
            batch.hgetall(connection.key("counts", cluster))
        replies = batch.execute()
    for cluster, fields in zip(clusters, replies, strict=True):
        for field, value in fields.items():
            if len(parts := field.decode().split("|")) == 3:  # Any other is a count of a later release.
                controller, what, detail = parts
                yield Count(cluster, controller, what, detail, int(value))
