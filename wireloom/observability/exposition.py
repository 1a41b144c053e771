"""Prometheus' text format. prometheus-client would stall a role on a large fleet: see docs/performance.md."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from ..model.text import printable

_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\""})


class Histogram(NamedTuple):
    counts: Mapping[float, int]  # by every upper bound, in order, and each without those below it
    total: float


class Family(NamedTuple):
    type: Literal["counter", "gauge", "histogram"]
    name: str
    meaning: str
    labels: Sequence[str]
    series: Mapping[Any, float | Histogram]  # by a tuple of the labels' values


def render(families: Iterable[Family], **common_labels: str) -> str:
    return "".join(line for family in families for line in _lines(family, common_labels))


def _lines(family: Family, common_labels: Mapping[str, str]) -> Iterator[str]:
    name = family.name
    yield f"# HELP {name} {family.meaning}\n# TYPE {name} {family.type}\n"
    template = ",".join(f'{label}="%s"' for label in [*common_labels, *family.labels])
    texts = {*common_labels.values()}.union(*family.series)
    escaped = {text: printable(text).translate(_ESCAPES) for text in texts}
    for values, value in family.series.items():
        labels = template % tuple(escaped[text] for text in (*common_labels.values(), *values))
        if isinstance(value, Histogram):
            for bound, count in zip(value.counts, itertools.accumulate(value.counts.values()), strict=True):
                limit = "+Inf" if bound == math.inf else bound
                yield f'{name}_bucket{{{labels},le="{limit}"}} {count}\n'
            yield f"{name}_count{{{labels}}} {sum(value.counts.values())}\n"
            yield f"{name}_sum{{{labels}}} {value.total}\n"
        else:
            yield f"{name}{{{labels}}} {float(value)}\n"
