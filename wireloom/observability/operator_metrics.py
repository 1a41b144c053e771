"""The operators' own metrics, merged over all processes that run keys, in Prometheus' format."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import prometheus_client

from ..store.operator_metrics import (
    MOST_LABEL_SETS,
    MOST_METRICS,
    Definition,
    OperatorMetrics,
    allot,
    labels_of,
    numbers_of,
)

_Series = tuple[dict[str, str], list[float]]  # its labels, and a number for each sample
_Gauges = Mapping[str, Mapping[str, str]]  # the values of one gauge, by process

_TYPES = ("counter", "gauge", "histogram", "summary")  # A later release may report others.
# The library's `multiprocess_mode`s. Each is given every process's value, and when that was set.
_MERGES: dict[str, Callable[[list[list[float]]], float]] = {
    "sum": lambda found: sum(one[0] for one in found),
    "min": lambda found: min(one[0] for one in found),
    "max": lambda found: max(one[0] for one in found),
    "mostrecent": lambda found: max(found, key=lambda one: one[1])[0],
}


def read_operator_metrics(store: OperatorMetrics, installation: str) -> tuple[str, set[str]]:
    """Returns the text, and the names of the metrics that it has in part or not at all."""
    live: set[Definition] = set()
    gauges = defaultdict[str, dict[str, Mapping[str, str]]](dict)
    incomplete: set[str] = set()
    for process, report in store.reports():
        incomplete.update(report.incomplete)
        for metric in report.metrics.values():
            live.add(metric.definition)
            gauges[metric.definition.id][process] = metric.values
    stored = store.definitions()
    chosen = _without_clashes([*sorted(live, key=repr), *reversed(stored)])
    served = {one.id for one in chosen}
    incomplete |= {one.name for one in live if one.id not in served}

    found: dict[Definition, list[_Series]] = {}
    for one in chosen:
        series = _merged(gauges[one.id], one.mode) if one.type == "gauge" else _totals(store, one)
        found[one] = list(islice(series, MOST_LABEL_SETS))
    families = []
    for one, most in allot({one: len(series) for one, series in found.items()}).items():
        was_refused = len(stored) >= MOST_METRICS and not found[one]
        if was_refused or most < len(found[one]) or most == MOST_LABEL_SETS:
            incomplete.add(one.name)
        families.append(_family(one, found[one][:most], installation))
    return prometheus_client.generate_latest(_Collector(families)).decode(), incomplete


def _without_clashes(definitions: Iterable[Definition]) -> list[Definition]:
    """Revisions or workers may differ in what a name means, and a page must have each name once."""
    chosen, taken = [], set[str]()
    for one in definitions:
        names = {one.name, *(one.name + sample.partition(":")[0] for sample in one.samples)}
        if taken.isdisjoint(names) and one.type in _TYPES:
            taken |= names
            chosen.append(one)
    return chosen


def _totals(store: OperatorMetrics, definition: Definition) -> Iterator[_Series]:
    for labels, numbers in sorted(store.totals(definition).items()):
        yield labels_of(labels), numbers_of(numbers)


def _merged(gauges: _Gauges, mode: str) -> Iterator[_Series]:
    by_labels = defaultdict[str, dict[str, str]](dict)
    for process, values in sorted(gauges.items()):
        for labels, numbers in values.items():
            by_labels[labels][process] = numbers
    for labels, by_process in sorted(by_labels.items()):
        if merge := _MERGES.get(mode):
            yield labels_of(labels), [merge(list(map(numbers_of, by_process.values())))]
        else:
            for process, numbers in by_process.items():
                yield _with_label(labels_of(labels), "process", process), numbers_of(numbers)[:1]


def _family(definition: Definition, series: Sequence[_Series], installation: str) -> prometheus_client.Metric:
    family = prometheus_client.Metric(definition.name, definition.help, definition.type)
    samples = [sample.partition(":") for sample in definition.samples]
    for own_labels, numbers in series:
        labels = _with_label(own_labels, "installation", installation)
        for (suffix, _, bound), number in zip(samples, numbers, strict=True):
            family.add_sample(definition.name + suffix, labels | {"le": bound} if bound else labels, number)
    return family


def _with_label(labels: dict[str, str], name: str, value: str) -> dict[str, str]:
    """An operator's label of that name is renamed, as Prometheus renames one that clashes with a target's."""
    if name in labels:
        labels = _with_label(labels, f"exported_{name}", labels[name])
    return labels | {name: value}


@dataclass(frozen=True)
class _Collector:
    families: Sequence[prometheus_client.Metric]

    def collect(self) -> Iterable[prometheus_client.Metric]:
        return self.families
