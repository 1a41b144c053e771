"""Each controller's recent runs, failures and backlog, for the small charts."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ...store.broker.run_results import HANDED_BACK, RunResult
from ...store.inspect.reports import Backlog

_STEPS, _STEP_SECONDS = 60, 10


@dataclass(frozen=True)
class Trend:
    """One figure for each step, the oldest first."""

    runs: Sequence[int]
    failures: Sequence[int]
    backlog: Sequence[int]  # the most keys that were due at once
    seconds: float  # how far back the figures go


class Trends:
    """Kept in memory, so the charts begin when Flower does."""

    def __init__(self) -> None:
        self._began = time.time()
        self._steps = defaultdict[int, Counter[tuple[str, str]]](Counter)  # each by controller and figure

    def note_runs(self, now: float, controller: str, runs: Iterable[RunResult]) -> None:
        step, ended = self._step_at(now), [run.has_failed for run in runs if run != HANDED_BACK]
        step[controller, "runs"] += len(ended)
        step[controller, "failures"] += sum(ended)

    def note_backlog(self, now: float, sub_queues: Iterable[Backlog]) -> None:
        step, depths = self._step_at(now), Counter[tuple[str, str]]()
        for one in sub_queues:
            depths[one.controller, "backlog"] += one.depth
        step |= depths  # which keeps the greater of each

    def of(self, controller: str, now: float) -> Trend:
        steps = [self._steps.get(number, Counter()) for number in _numbers_until(now)]
        runs, failures, backlog = (
            [step[controller, figure] for step in steps] for figure in ("runs", "failures", "backlog")
        )
        return Trend(runs, failures, backlog, min(now - self._began, _STEPS * _STEP_SECONDS))

    def _step_at(self, now: float) -> Counter[tuple[str, str]]:
        kept = _numbers_until(now)
        for number in [number for number in self._steps if number not in kept]:
            del self._steps[number]
        return self._steps[kept[-1]]


def _numbers_until(now: float) -> range:
    latest = int(now // _STEP_SECONDS)
    return range(latest - _STEPS + 1, latest + 1)
