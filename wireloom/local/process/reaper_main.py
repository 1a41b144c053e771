"""The reaper: a script that cleans up after its parent, however the parent ends.

Its standard input is a pipe that the parent holds open, so end of file means the parent is gone.
Each line is a JSON array: `["group", id, grace]`, `["folder", path]`, `["cgroup", path]` or
`["forget", id or path]`. It imports only the standard library, to start fast and stay small.
"""

import contextlib
import json
import os
import shutil
import signal
import sys
import time


def signal_group(group: int, number: int) -> bool:
    """Signal a process group, and tell whether it still has members."""
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):  # macOS says the latter of a group of zombies.
        return False
    return True


def end_groups(graces: dict[int, float]) -> None:
    started = time.monotonic()
    for group in graces:
        signal_group(group, signal.SIGTERM)
        signal_group(group, signal.SIGCONT)
    while graces:
        time.sleep(0.02)
        for group, grace in list(graces.items()):
            overdue = time.monotonic() - started >= grace
            if not signal_group(group, signal.SIGKILL if overdue else 0) or overdue:
                del graces[group]


def remove_cgroup(path: str) -> bool:
    """Remove it and those below it, as soon as their dying processes have left. True if it is gone."""
    deadline = time.monotonic() + 30
    while True:
        for group, _, _ in os.walk(path, topdown=False):
            with contextlib.suppress(OSError):
                os.rmdir(group)
        if not os.path.exists(path) or time.monotonic() >= deadline:
            return not os.path.exists(path)
        time.sleep(0.02)


def main() -> None:
    # A signal meant for the whole family must not take the reaper first.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    graces: dict[int, float] = {}
    folders: set[str] = set()
    cgroups: set[str] = set()
    for line in sys.stdin.buffer:
        match json.loads(line):
            case ["group", group, grace]:
                graces[group] = grace
            case ["folder", folder]:
                folders.add(folder)
            case ["cgroup", cgroup]:
                cgroups.add(cgroup)
            case ["forget", either]:
                graces.pop(either, None)
                folders.discard(either)
                cgroups.discard(either)
    end_groups(graces)
    for cgroup in cgroups:
        remove_cgroup(cgroup)
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main()
