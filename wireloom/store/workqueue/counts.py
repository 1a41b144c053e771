"""The counts behind the metrics. They are summed in Redis, so they are right for any number of workers."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..redis.connection import Connection

BUCKETS = (0.005, 0.025, 0.1, 0.5, 2.5, 10.0, 60.0, float("inf"))  # for the histogram of a run's seconds


class Usage(NamedTuple):
    seconds: float
    calls: Sequence[tuple[str, str]]  # each with its cluster and how it ended


class Count(NamedTuple):
    """One counter. `what` is `runs` (by result), `calls` (by ending), `bucket` or `microseconds`."""

    cluster: str
    controller: str
    what: str
    detail: str
    value: int


def read_counts(connection: Connection, clusters: Sequence[str]) -> Iterator[Count]:
    with connection.commands() as client, client.pipeline(transaction=False) as batch:
        for cluster in clusters:
            batch.hgetall(connection.keys.counts(cluster))
        replies = batch.execute()
    for cluster, fields in zip(clusters, replies, strict=True):
        for field, value in fields.items():
            if len(parts := field.decode().split("|")) == 3:  # Any other is a count of a later release.
                controller, what, detail = parts
                yield Count(cluster, controller, what, detail, int(value))
