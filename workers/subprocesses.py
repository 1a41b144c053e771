"""Ending the subprocesses of one run, while others go on in the same process.

Linux lists a process's children by the thread that started them. What cannot be traced to a run in that way
is ended with the whole process, by its subreaper.
"""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path

from .subreaper import ProcessEntry, kill, process_table, with_descendants

RUNNER = "reconcile"  # the name of each thread that runs keys
_CLOCK_TICK = 0.02  # A process's start time is rounded down by less than this.
_TIME_TO_DIE = 0.5


def kill_subprocesses(runner: threading.Thread, since: float) -> set[int]:
    """Kill what a thread has started since then, with all descendants. Returns their ids."""
    if not (children := _children_of(runner)):
        return set()
    table = process_table()
    kill(doomed := with_descendants(children & _started_since(since, table), table))
    return doomed


def end_subprocesses(since: float) -> bool:
    """The same for the calling thread. Returns whether nothing is left that its run may have started."""
    me = threading.current_thread()
    killed, give_up_at = kill_subprocesses(me, since), time.monotonic() + _TIME_TO_DIE
    while killed & (table := process_table()).keys() and time.monotonic() < give_up_at:
        time.sleep(0.005)
    others = (one for one in threading.enumerate() if one.name == RUNNER and one is not me)
    theirs = with_descendants((pid for one in others for pid in _children_of(one)), table)
    subreaper = os.getppid()
    all_ours = with_descendants([subreaper], table) - {subreaper, os.getpid()}
    return not (all_ours - theirs) & _started_since(since, table)


def _children_of(thread: threading.Thread) -> set[int]:
    with suppress(OSError):
        if thread.is_alive():
            return set(map(int, Path(f"/proc/self/task/{thread.native_id}/children").read_bytes().split()))
    return set()


def _started_since(since: float, table: dict[int, ProcessEntry]) -> set[int]:
    since_boot = time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))
    earliest = since_boot - (time.monotonic() - since) - _CLOCK_TICK
    return {pid for pid, entry in table.items() if entry.started >= earliest}
