"""Sending the operators' own metrics from a process of the pool to Redis, where any role can serve them."""

import math
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import structlog

from ..store import Store
from ..store.errors import StoreUnavailable
from ..store.operator_metrics import Definition, Metric, OperatorMetrics, Report, numbers_text
from .metric_registry import MetricRegistry, Reading, Series

_INTERVAL = 1.0
_CPU_SHARE = 0.02  # With so many series that reports would take more of a core, they come less often.
_SLACK = 8.0  # A report outlasts two intervals by this much, since a key may hold the GIL meanwhile.
_REFRESH = 600.0  # Totals that have not changed are sent this often, or Redis would forget them.
_TIME_TO_LEAVE = 1.0

log = structlog.get_logger()


class MetricReporter:
    """Make it before the operators are imported."""

    def __init__(self, store: Store, process: str) -> None:
        self._store = OperatorMetrics(store.connection)
        self._process = process
        self._registry = MetricRegistry()
        self._counted: dict[Definition, dict[str, Series]] = {}  # what has been sent, or is in `_unsent`
        self._unsent: list[Metric] = []
        self._rows_sent = 0
        self._next_refresh = 0.0
        self._has_reported = False

    def report(self, lifetime: float) -> None:
        """If it raises, the next call makes up for it."""
        self._send()  # Redis may have some of these rows, and knows them only if they come again unchanged.
        reading = self._registry.read()
        if not (reading.metrics or reading.incomplete or self._has_reported):
            return
        self._has_reported = True
        if not self._store.report(self._process, _report_of(reading), lifetime=lifetime):
            self._next_refresh = 0  # Redis may have been emptied.
        if is_refresh := time.monotonic() >= self._next_refresh:
            self._next_refresh = time.monotonic() + _REFRESH
        self._unsent = list(self._increases(reading, with_zeros=is_refresh))
        self._send()

    def leave(self) -> None:
        if self._has_reported:
            self._store.leave(self._process)

    def _send(self) -> None:
        self._rows_sent = self._store.add(self._process, self._unsent, after=self._rows_sent)
        self._unsent = []

    def _increases(self, reading: Reading, *, with_zeros: bool) -> Iterator[Metric]:
        for definition in self._counted.keys() | reading.metrics.keys():
            if definition.type == "gauge":
                continue
            series, amounts = reading.metrics.get(definition, {}), {}
            counted = {key: one for key, one in self._counted.pop(definition, {}).items() if key in series}
            for labels in reading.allotted.get(definition, ()):
                increase = _increase(counted.get(labels), series[labels])
                if with_zeros or any(increase) or labels not in counted:
                    amounts[labels] = numbers_text(increase)
                counted[labels] = series[labels]
            if counted:
                self._counted[definition] = counted
                yield Metric(definition, amounts)


@contextmanager
def reporting_metrics(store: Store, worker: str) -> Iterator[None]:
    """Report on a thread for the length of the block, and once more at its end."""
    reporter, is_over = MetricReporter(store, f"{worker}/{os.getpid()}"), threading.Event()

    def serve() -> None:
        interval, is_last = _INTERVAL, False
        while not is_last:
            is_last, began = is_over.wait(interval), time.thread_time()
            try:
                with suppress(StoreUnavailable):  # The worker's main process logs an outage.
                    reporter.report(2 * interval + _SLACK)
                    if is_last:
                        reporter.leave()
            except Exception:
                log.exception("reporting the operators' metrics broke, and starts again")
            affordable = (time.thread_time() - began) / _CPU_SHARE
            interval = max(_INTERVAL, min(affordable, 2 * interval))  # The last report must outlast it.

    thread = threading.Thread(target=serve, name="metrics", daemon=True)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join(_TIME_TO_LEAVE)


def _report_of(reading: Reading) -> Report:
    metrics = {}
    for definition, allotted in reading.allotted.items():
        series = reading.metrics[definition]
        gauges = allotted if definition.type == "gauge" else ()
        values = {labels: numbers_text([*series[labels].numbers, series[labels].since]) for labels in gauges}
        if allotted:
            metrics[definition.name] = Metric(definition, values)
    return Report(metrics, reading.incomplete)


def _increase(before: Series | None, now: Series) -> list[float]:
    """A series that was reset, or removed and made again, has counted from zero. NaN would spoil a total."""
    if before is None or before.since != now.since or now.numbers[0] < before.numbers[0]:
        amounts = now.numbers
    else:
        amounts = [new - old for old, new in zip(before.numbers, now.numbers, strict=True)]
    return [amount if math.isfinite(amount) else 0 for amount in amounts]
