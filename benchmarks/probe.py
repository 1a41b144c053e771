"""How long one change takes to be answered."""

import itertools
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from wireloom.model.objects import Object

from .cluster import Cluster, Observer
from .manifests import CONFIG_MAP, WIDGET, note, widget

P50, P99 = "p50 (ms)", "p99 (ms)"

_PAUSE = 0.02  # between edits, so that none meets the run of the last
_WARM_UP = 20


class Probe:
    """Edits one object, and times each edit from its sending until a watch shows the operator's write."""

    def __init__(self, resize: Callable[[int], None], children: Observer) -> None:
        self.children = children
        self._resize = resize
        self._sizes = itertools.count(2)

    def warm_up(self) -> None:
        """So that each slot has its connection."""
        self.children.wait_for("probe 1")
        self.milliseconds(_WARM_UP)

    def edit(self) -> str:
        """What to wait for."""
        self._resize(size := next(self._sizes))
        return f"probe {size}"

    def milliseconds(self, count: int) -> list[float]:
        return [self._time_one() for _ in range(count)]

    def milliseconds_while(self, condition: Callable[[], object]) -> list[float]:
        latencies = [self._time_one()]
        while condition():
            latencies.append(self._time_one())
        return latencies

    def _time_one(self) -> float:
        time.sleep(_PAUSE)
        sent = time.monotonic()
        return (self.children.wait_for(self.edit()) - sent) * 1000


@contextmanager
def probed(cluster: Cluster) -> Iterator[Probe]:
    with cluster.observer(CONFIG_MAP, _name_and_size) as children:
        cluster.create([widget("probe")])
        yield Probe(lambda size: cluster.patch(WIDGET, "probe", {"spec": {"size": size}}), children)


@contextmanager
def probed_by_note(cluster: Cluster) -> Iterator[Probe]:
    """For `operators/mirror.py`."""
    with cluster.observer(
        CONFIG_MAP, lambda obj: f"{obj['metadata']['name']} {obj['data']['copy']}"
    ) as copies:
        cluster.create([note("probe")])
        yield Probe(lambda size: cluster.patch(CONFIG_MAP, "probe", {"data": {"size": str(size)}}), copies)


def percentiles(latencies: list[float]) -> dict[str, float]:
    p99 = statistics.quantiles(latencies, n=100, method="inclusive")[-1] if latencies[1:] else latencies[0]
    return {P50: statistics.median(latencies), P99: p99}


def _name_and_size(child: Object) -> str:
    return f"{child['metadata']['name']} {child.get('data', {}).get('size')}"
