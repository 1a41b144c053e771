"""Running credential plugins a few at a time. A cloud's CLI can take a second of CPU and 100 MB."""

import heapq
import itertools
import os
import threading
from collections.abc import Callable
from typing import NamedTuple

AT_ONCE = 4
PATIENCE = 2.0  # A run that takes longer is probably waiting, so it no longer counts towards AT_ONCE.
MOST = 16  # runs of any age. Those of clusters whose last run failed may be half of them.


class _Run(NamedTuple):
    """Runs start in the order of these fields."""

    failures: int
    is_first: bool  # A cluster that is at work goes before one that has never logged in.
    number: int
    work: Callable[[], None]


class PluginQueue:
    """The runs of one program in one process. Each program has its own, so one that hangs delays no other."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._numbers = itertools.count()
        self._waiting: list[_Run] = []  # a heap
        self._running: set[_Run] = set()
        self._young: set[_Run] = set()

    @staticmethod
    def of(program: str) -> "PluginQueue":
        return _queues.setdefault(program, PluginQueue())

    def add(self, work: Callable[[], None], *, failures: int, is_first: bool) -> None:
        """`work` gets a thread once it is its turn. `failures` are those of its cluster, in a row."""
        with self._lock:
            heapq.heappush(self._waiting, _Run(failures, is_first, next(self._numbers), work))
            self._start_some()

    def _start_some(self) -> None:
        while self._waiting and len(self._young) < AT_ONCE and len(self._running) < MOST:
            if self._waiting[0].failures and sum(run.failures > 0 for run in self._running) >= MOST // 2:
                return
            run = self._waiting[0]
            threading.Thread(target=self._perform, args=[run], name="wireloom-login", daemon=True).start()
            self._running.add(heapq.heappop(self._waiting))
            self._young.add(run)

    def _perform(self, run: _Run) -> None:
        ageing = threading.Timer(PATIENCE, self._remove, [run, self._young])
        try:
            ageing.start()
            run.work()
        finally:
            ageing.cancel()
            self._remove(run, self._young, self._running)

    def _remove(self, run: _Run, *groups: set[_Run]) -> None:
        with self._lock:
            for group in groups:
                group.discard(run)
            self._start_some()


_queues: dict[str, PluginQueue] = {}
os.register_at_fork(after_in_child=_queues.clear)
