"""The reaper: a script that cleans up after its parent, however the parent ends.

Its standard input is a pipe that the parent keeps open, so end of file means that the parent is gone.
Each line is a JSON array: `["group", id, grace]`, `["folder", path]`, `["cgroup", path]` or
`["forget", id or path]`. It imports only the standard library, to start fast and stay small, so the code that
it shares with its parent is here too.
"""

import abc
import contextlib
import json
import os
import shutil
import signal
import sys
import time
from collections.abc import Iterable


class ProcessGroup(abc.ABC):
    """A process and the group that it leads. They get signals only while their id is still theirs."""

    def __init__(self, pid: int, grace: float) -> None:
        self.pid = pid
        self.grace = grace  # seconds that the leader gets to obey SIGTERM

    @property
    @abc.abstractmethod
    def running(self) -> bool: ...

    @abc.abstractmethod
    def _is_ours(self) -> bool: ...

    def send_signal(self, number: int, *, to_group: bool = False) -> bool:
        """Signal the leader, or the whole group. False if there was nothing to signal."""
        if self._is_ours():
            with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS: the latter for zombies
                (os.killpg if to_group else os.kill)(self.pid, number)
                return True
        return False

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)  # A new fork may not lead its group yet.
        self.send_signal(signal.SIGKILL, to_group=True)


def stop_all(groups: Iterable[ProcessGroup]) -> None:
    """Send each leader SIGTERM, and kill its group once it has exited or its grace period is over."""
    left, started = list(groups), time.monotonic()
    try:
        for group in left:
            group.send_signal(signal.SIGTERM)
            group.send_signal(signal.SIGCONT, to_group=True)  # A suspended process would not see SIGTERM.
        while left:
            time.sleep(0.005)
            for group in list(left):
                if not group.running or time.monotonic() - started >= group.grace:
                    group.kill()
                    left.remove(group)
    finally:  # A second Ctrl-C cuts the grace period short.
        for group in left:
            group.kill()


class Orphan(ProcessGroup):
    """A child of the dead parent. Init reaps it, so its start time must tell it from a new owner of its id.

    Without /proc that is unknown, and the id is trusted until `stop_all` first sees the leader gone.
    """

    def __init__(self, pid: int, grace: float) -> None:
        super().__init__(pid, grace)
        _, self._started = _state_and_start(pid)

    @property
    def running(self) -> bool:
        return self.send_signal(0) and _state_and_start(self.pid)[0] != b"Z"

    def _is_ours(self) -> bool:
        return _state_and_start(self.pid)[1] in (self._started, None)  # Its group may outlive the leader.


def _state_and_start(pid: int) -> tuple[bytes | None, bytes | None]:
    with contextlib.suppress(OSError), open(f"/proc/{pid}/stat", "rb") as stat:
        fields = stat.read().rpartition(b")")[2].split()
        return fields[0], fields[19]
    return None, None


def remove_cgroup(path: str) -> bool:
    """Remove a cgroup and those below it, once their dying processes have left. True if it is gone."""
    deadline = time.monotonic() + 30
    while True:
        for group, _, _ in os.walk(path, topdown=False):
            with contextlib.suppress(OSError):
                os.rmdir(group)
        if not os.path.exists(path) or time.monotonic() >= deadline:
            return not os.path.exists(path)
        time.sleep(0.02)


def main() -> None:
    # A signal that is sent to all of the parent's descendants must not end the reaper before its work.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    groups: dict[int, Orphan] = {}
    folders: set[str] = set()
    cgroups: set[str] = set()
    for line in sys.stdin.buffer:
        match json.loads(line):
            case ["group", pid, grace]:
                groups[pid] = Orphan(pid, grace)
            case ["folder", folder]:
                folders.add(folder)
            case ["cgroup", cgroup]:
                cgroups.add(cgroup)
            case ["forget", either]:
                groups.pop(either, None)
                folders.discard(either)
                cgroups.discard(either)
    stop_all(groups.values())
    for cgroup in cgroups:
        remove_cgroup(cgroup)
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main()
