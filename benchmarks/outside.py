"""Keys that call an outside service: many that wait for it, and many that must not overrun it."""

import bisect
import tempfile
from pathlib import Path

import psutil

from .cluster import fresh_cluster
from .contenders import OPERATORS
from .figures import Figures, Sample, alternate
from .manifests import note
from .roles import installed

_AT_ONCE = "Most keys at once"
_PEAK = "Most calls in any second"
_TIME = "First call to last answer (s)"


def waiting(runs: int, scale: float) -> Figures:
    count = round(1000 * scale)

    def measure() -> Sample:
        calls, threads = _run(count, wait=max(0.5, 5 * scale), rate=0)
        at_once = max(sum(called <= moment < answered for called, answered in calls) for moment, _ in calls)
        return {_AT_ONCE: at_once, _TIME: _span(calls), "Most threads of the worker's pool": threads}

    figures = alternate(f"{count:,} async keys that each wait 5 s", runs, {"One worker": measure})
    figures.expect("Async keys at once", figures.median("One worker", _AT_ONCE), at_least=count)
    return figures


def throttled(runs: int, scale: float) -> Figures:
    count = max(6, round(60 * scale))

    def measure() -> Sample:
        calls, _ = _run(count, wait=0, rate=5)
        times = sorted(called for called, _ in calls)
        peak = max(bisect.bisect_left(times, at + 1) - first for first, at in enumerate(times))
        return {_PEAK: peak, _TIME: _span(calls)}

    figures = alternate(f"{count} keys and a throttle of 5 a second", runs, {"One worker": measure})
    figures.expect("Throttled calls in any second", max(figures.values("One worker", _PEAK)), at_most=5)
    return figures


def _run(count: int, *, wait: float, rate: float) -> tuple[list[list[float]], int]:
    """When each key called and was answered, and the most threads. The keys are created while it runs."""
    threads = [0]

    def have_all_ended() -> bool:
        threads.append(sum(one.num_threads() for one in psutil.Process(worker.pid).children(recursive=True)))
        return Path(file.name).read_text().count("\n") >= count

    with fresh_cluster() as cluster, tempfile.NamedTemporaryFile("r") as file:
        variables = {"CALLS": file.name, "WAIT": str(wait), "RATE": str(rate)}
        with installed(cluster, OPERATORS / "calling.py", **variables) as roles:
            *_, worker = roles.start("watcher", "scheduler", "worker")
            cluster.create(note(f"n{number}") for number in range(count))
            roles.wait_until(have_all_ended, "every call")
        return [[*map(float, line.split())] for line in file], max(threads)


def _span(calls: list[list[float]]) -> float:
    return max(answered for _, answered in calls) - min(called for called, _ in calls)
