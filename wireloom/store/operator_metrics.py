"""The metrics that operators keep with prometheus_client, gathered from every process that runs keys.

What only adds up is added to totals, which outlive the process. Gauges are in its report, which expires.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import orjson

from ..model.names import digest
from . import records
from .redis.connection import Repository

MOST_METRICS = 1000
MOST_LABEL_SETS = 5000  # of one metric
MOST_SERIES = 50_000  # of all metrics together
RETENTION = 24 * 3600  # A total is kept for this long after the last process that had it.


@dataclass(frozen=True)
class Definition:
    name: str
    type: str  # counter, gauge, histogram or summary
    help: str
    samples: tuple[str, ...]  # of each set of labels: a suffix and any bound, as in `_bucket:0.5`
    mode: str = ""  # how a gauge is merged over processes: all, sum, min, max or mostrecent

    @cached_property
    def id(self) -> str:
        """Numbers can be merged only under the same id. Histograms with other buckets have another."""
        return digest([self.name, self.type, self.samples])


@dataclass(frozen=True)
class Metric:
    """`values` has a text of numbers for each text of labels. A gauge's second number is when it was set."""

    definition: Definition
    values: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Report:
    """What one process has now. Only its gauges have values here."""

    metrics: Mapping[str, Metric]
    incomplete: Sequence[str] = ()  # the names of metrics that it leaves out, wholly or in part


def labels_text(labels: Mapping[str, str]) -> str:
    return orjson.dumps(labels, option=orjson.OPT_SORT_KEYS).decode()


def labels_of(text: str) -> dict[str, str]:
    return dict(orjson.loads(text))


def numbers_text(numbers: Iterable[float]) -> str:
    """Not JSON, which has no NaN or infinity."""
    return " ".join(map(repr, numbers))


def numbers_of(text: str) -> list[float]:
    return list(map(float, text.split()))


def allot(sizes: Mapping[Definition, int]) -> dict[Definition, int]:
    """How many of its label sets each metric may keep. Small ones go first, so a huge one costs no other."""
    allotted, left = dict.fromkeys(sizes, 0), MOST_SERIES
    for one in sorted(sizes, key=lambda one: (sizes[one] * len(one.samples), one.name))[:MOST_METRICS]:
        allotted[one] = min(sizes[one], MOST_LABEL_SETS, left // len(one.samples))
        left -= allotted[one] * len(one.samples)
    return allotted


class OperatorMetrics(Repository):
    def add(self, process: str, increases: Sequence[Metric], *, after: int) -> int:
        """Add to the totals. `after` is what the process's last call returned, so a retry counts once."""
        rows = [
            (metric.definition.id, definition, labels, amounts)
            for metric in increases
            for definition in [records.encode(metric.definition)]
            for labels, amounts in metric.values.items()
        ]
        limits = {"retention": RETENTION, "most_metrics": MOST_METRICS, "most_label_sets": MOST_LABEL_SETS}
        self._connection.run_all(
            "metrics/add", {"process": process, "rows_in_all": after + len(rows), **limits}, rows
        )
        return after + len(rows)

    def report(self, process: str, report: Report, *, lifetime: float) -> bool:
        """Returns whether Redis still had the report before it."""
        args = {"process": process, "lifetime": lifetime}
        return bool(self._connection.run("metrics/report", args, [records.encode(report)]))

    def leave(self, process: str) -> None:
        self._connection.run("metrics/report", {"process": process})

    def reports(self) -> Iterator[tuple[str, Report]]:
        """One call for each process, since a report may be large."""
        for name in self._connection.command("ZRANGE", self._keys.metric_reporters, 0, -1):
            if text := self._connection.command("GET", self._keys.metric_report(name.decode())):
                yield name.decode(), records.decode(Report, text)

    def definitions(self) -> list[Definition]:
        """Of the metrics that have totals, with the most lately reported last."""
        since = self._connection.now() - RETENTION
        texts = self._connection.command("ZRANGEBYSCORE", self._keys.metric_definitions, since, "+inf")
        return [records.decode(Definition, text) for text in texts]

    def totals(self, definition: Definition) -> dict[str, str]:
        found = self._connection.hscan(self._keys.metric_totals(definition.id))
        return {labels: numbers.decode() for labels, numbers in found}
