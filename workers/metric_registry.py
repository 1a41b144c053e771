"""Reading the metrics that operators have put in prometheus_client's default registry, in this process.

The library's multiprocess mode shares files, so it covers one machine, and it has no Info or Enum.
"""

import re
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import prometheus_client
import structlog
from prometheus_client import values
from prometheus_client.metrics import MetricWrapperBase

from ..model.text import printable
from ..store import operator_metrics
from ..store.operator_metrics import Definition, allot, labels_text

_LONGEST_LABELS = 2048
_LONGEST_HELP = 1024
_TOTALS = ("counter", "histogram", "summary")
_NOT_IN_NAMES = re.compile(r"^[0-9]|[^a-zA-Z0-9_:]")
_NOT_IN_LABELS = re.compile(r"^[0-9]|[^a-zA-Z0-9_]")
_BUILT_IN = (
    prometheus_client.GC_COLLECTOR,
    prometheus_client.PLATFORM_COLLECTOR,
    prometheus_client.PROCESS_COLLECTOR,
)
_OVER_LIMIT = (
    f"it is over a limit: {operator_metrics.MOST_LABEL_SETS} label sets for a metric, "
    f"{operator_metrics.MOST_SERIES} series and {operator_metrics.MOST_METRICS} metrics in all, "
    f"or {_LONGEST_LABELS} characters of labels"
)

log = structlog.get_logger()


class Series(NamedTuple):
    """The samples of one set of labels."""

    numbers: list[float]
    since: float  # when a gauge was last set, or when any other metric began at zero


class Reading(NamedTuple):
    metrics: dict[Definition, dict[str, Series]]  # by the text of the labels
    allotted: dict[Definition, list[str]]  # the labels that are within the limits
    incomplete: list[str]


class _TimedValue(values.MutexValue):
    """A value that knows when it was set, which the library's own does only in its multiprocess mode."""

    set_at = 0.0

    def set(self, value: float, timestamp: float | None = None) -> None:
        super().set(value)  # type: ignore[no-untyped-call]
        self.set_at = timestamp or time.time()


class MetricRegistry:
    """Make it before the operators are imported."""

    def __init__(self) -> None:
        self._warned: set[str] = set()
        if values.ValueClass is values.MutexValue:  # If not, the operator has chosen the multiprocess mode.
            values.ValueClass = _TimedValue

    def read(self) -> Reading:
        metrics: dict[Definition, dict[str, Series]] = {}
        problems: dict[str, str] = {}
        # The registry's own `collect` would stop at the first error, and would call custom collectors.
        for collector in list(prometheus_client.REGISTRY._collector_to_names):
            if isinstance(collector, MetricWrapperBase):
                try:
                    metrics |= _read(collector)
                except Exception as error:  # as from the function of a gauge
                    problems[collector._name] = f"{type(error).__name__}: {error}"
            elif collector not in _BUILT_IN:
                problems[type(collector).__name__] = "a custom collector would be called in every process"
        for definition in [one for one in metrics if one.name.startswith("wireloom_")]:
            problems[definition.name] = "names that begin with wireloom_ are Wireloom's own"
            del metrics[definition]
        allotted = {
            definition: [labels for labels in metrics[definition] if len(labels) <= _LONGEST_LABELS][:most]
            for definition, most in allot({one: len(series) for one, series in metrics.items()}).items()
        }
        problems |= {one.name: _OVER_LIMIT for one in metrics if len(allotted[one]) < len(metrics[one])}
        incomplete = sorted(problems)[: operator_metrics.MOST_METRICS]
        for name in incomplete:
            if name not in self._warned:
                self._warned.add(name)
                log.warning("a metric is not served in full", metric=name, why=problems[name])
        return Reading(metrics, allotted, list(map(printable, incomplete)))


def _read(collector: MetricWrapperBase) -> dict[Definition, dict[str, Series]]:
    """Empty for a metric whose labels have no values yet."""
    [family] = collector.collect()
    samples: dict[str, dict[str, float]] = {}
    since: dict[str, float] = {}
    for name, labels, value, *_ in family.samples:
        suffix = name.removeprefix(family.name)
        if suffix == "_bucket":
            suffix += f":{labels['le']}"
            labels = {label: text for label, text in labels.items() if label != "le"}
        text = _text_of(labels)
        if suffix == "_created":
            since[text] = value
        else:
            samples.setdefault(text, {})[suffix] = float(value)
    if not samples:
        return {}
    name, meaning = _NOT_IN_NAMES.sub("_", family.name), printable(family.documentation[:_LONGEST_HELP])
    if family.type in _TOTALS:
        definition = Definition(name, family.type, meaning, tuple(next(iter(samples.values()))))
    elif family.type == "info":  # Processes that agree give one series.
        definition = Definition(f"{name}_info", "gauge", meaning, ("",), "max")
    else:
        mode = getattr(collector, "_multiprocess_mode", "all").removeprefix("live")
        definition = Definition(name, "gauge", meaning, ("",), mode)
        since = _times_set(collector) if mode == "mostrecent" else {}
    return {definition: {text: Series([*one.values()], since.get(text, 0)) for text, one in samples.items()}}


def _times_set(gauge: Any) -> dict[str, float]:
    children = gauge._metrics.copy() if gauge._labelnames else {(): gauge}
    return {
        _text_of(dict(zip(gauge._labelnames, labels, strict=True))): getattr(child._value, "set_at", 0)
        for labels, child in children.items()
    }


def _text_of(labels: Mapping[str, str]) -> str:
    """To Prometheus an empty label is an absent one, so the two must not make two series."""
    return labels_text(
        {_NOT_IN_LABELS.sub("_", name): printable(str(text)) for name, text in labels.items() if text != ""}
    )
