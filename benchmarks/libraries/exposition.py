"""Our writer of Prometheus' text format and prometheus-client, on the metrics that grow with the fleet."""

import itertools
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.utils import floatToGoString

from wireloom.observability.exposition import Family, Histogram, render
from wireloom.observability.metrics import run_families
from wireloom.store.workqueue.counts import BUCKETS, Count

from ..figures import Figures, Sample, alternate

Render = Callable[[Sequence[Family]], bytes]

_INSTALLATION = "wireloom"
_SAMPLES = 50_000  # A small page is rendered repeatedly, up to about this many.


def compare(runs: int, scale: float) -> Figures:
    small, large = "3 clusters, 3 controllers (ms)", f"{round(1000 * scale):,} clusters, 10 controllers (ms)"
    pages = {small: _families(3, 3), large: _families(round(1000 * scale), 10)}
    if _parsed(_ours(pages[small])) != _parsed(_library(pages[small])):
        raise RuntimeError("the two pages differ")
    contenders = {"Ours": _ours, "prometheus-client": _library}
    figures = alternate(
        "CPU to render the runs' metrics",
        runs,
        {name: partial(_measure, one, pages) for name, one in contenders.items()},
    )
    figures.expect("prometheus-client's CPU for a large fleet, over ours", figures.ratio(large), at_least=3)
    return figures


def _families(clusters: int, controllers: int) -> list[Family]:
    counted = [("runs", "success"), ("calls", "ok"), ("microseconds", "")]
    counted += (("bucket", str(bound)) for bound in BUCKETS)
    places = itertools.product(range(clusters), range(controllers), counted)
    counts = [
        Count(f"edge-{cluster}", f"controller-{number}", *what, 1234) for cluster, number, what in places
    ]
    return list(run_families(counts))


def _measure(render_page: Render, pages: Mapping[str, Sequence[Family]]) -> Sample:
    sample = {}
    for name, families in pages.items():
        repeats = max(1, _SAMPLES // _ours(families).count(b"\n"))
        started = time.thread_time()
        for _ in range(repeats):
            render_page(families)
        sample[name] = (time.thread_time() - started) / repeats * 1000
    return sample


def _ours(families: Sequence[Family]) -> bytes:
    return render(families, installation=_INSTALLATION).encode()


def _library(families: Sequence[Family]) -> bytes:
    return generate_latest(_Collector(families))


@dataclass
class _Collector:
    """The library's way to expose figures that are kept elsewhere."""

    families: Sequence[Family]

    def collect(self) -> Iterator[Metric]:
        bounds = list(map(floatToGoString, BUCKETS))
        for family in self.families:
            labels = ["installation", *family.labels]
            counters = CounterMetricFamily(family.name, family.meaning, labels=labels)
            histograms = HistogramMetricFamily(family.name, family.meaning, labels=labels)
            for values, value in family.series.items():
                if isinstance(value, Histogram):
                    buckets = list(zip(bounds, itertools.accumulate(value.counts.values()), strict=True))
                    histograms.add_metric([_INSTALLATION, *values], buckets, value.total)
                else:
                    counters.add_metric([_INSTALLATION, *values], value)
            yield histograms if family.type == "histogram" else counters


def _parsed(page: bytes) -> list[Metric]:
    return list(text_string_to_metric_families(page.decode()))
