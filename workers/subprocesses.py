"""Ending the subprocesses of one run, while others go on in the same process.

Linux lists a process's children by the thread that started them, and the event loop notes an async run's.
What cannot be traced to a run in either way is ended with the whole process, by its subreaper.
"""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from ..client.asynchronous.activity import Activity
from .subreaper import ProcessEntry, kill, process_table, with_descendants

RUNNER = "reconcile"  # the name of each thread that runs keys
_CLOCK_TICK = 0.02  # A process's start time is rounded down by less than this.
_TIME_TO_DIE = 0.5

Origin: TypeAlias = threading.Thread | Activity | None


class _ProcessTables:
    """Lets threads share a reading of /proc, since hundreds of async runs may end at once."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._read_at = 0.0
        self._table: dict[int, ProcessEntry] = {}

    def current(self) -> dict[int, ProcessEntry]:
        asked = time.monotonic()
        with self._lock:
            if self._read_at <= asked:
                self._read_at, self._table = time.monotonic(), process_table()
            return self._table


_tables = _ProcessTables()


def kill_subprocesses(origin: Origin, since: float) -> set[int]:
    """Kill what a thread or an async run has started since then, with all descendants. Returns their ids."""
    if not (children := _children_of(origin)):
        return set()
    table = _tables.current()
    kill(doomed := with_descendants(children & _started_since(since, table), table))
    return doomed


def end_subprocesses(origin: Origin, since: float) -> bool:
    """The same, and wait for them. Returns whether nothing is left that the run may have started."""
    killed, give_up_at = kill_subprocesses(origin, since), time.monotonic() + _TIME_TO_DIE
    while killed & (table := _tables.current()).keys() and time.monotonic() < give_up_at:
        time.sleep(0.005)
    others: set[Origin] = {one for one in threading.enumerate() if one.name == RUNNER}
    others = (others | Activity.live.copy()) - {origin}
    theirs = with_descendants((pid for one in others for pid in _children_of(one)), table)
    subreaper = os.getppid()
    all_ours = with_descendants([subreaper], table) - {subreaper, os.getpid()}
    return not (all_ours - theirs) & _started_since(since, table)


def _children_of(origin: Origin) -> set[int]:
    if isinstance(origin, Activity):
        running = {one.get_pid() for one in origin.subprocesses.copy() if one.get_returncode() is None}
        return running.union(*map(_children_of, origin.threads.copy()))
    with suppress(OSError):
        if origin and origin.is_alive():
            return set(map(int, Path(f"/proc/self/task/{origin.native_id}/children").read_bytes().split()))
    return set()


def _started_since(since: float, table: dict[int, ProcessEntry]) -> set[int]:
    since_boot = time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))
    earliest = since_boot - (time.monotonic() - since) - _CLOCK_TICK
    return {pid for pid, entry in table.items() if entry.started >= earliest}
