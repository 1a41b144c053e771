"""The parent of a process that runs keys: a script that ends it, and all that it has started.

It does so once that process has exited, the worker's main process has closed their socket or died, or the
time has come that the main process last sent. So no key outlasts its lease, even if the worker is frozen.
On Linux, orphans pass to it instead of to init, so a subprocess cannot escape by starting a session.
It exits when all are gone. It imports only a little of the standard library, to start fast and stay small.
"""

import contextlib
import os
import select
import signal
import struct
import sys
import time
from collections.abc import Iterable

KILL_AT = struct.Struct("d")  # from the main process, on the monotonic clock
STATUS = struct.Struct("i")  # to it: the exit code, or minus the signal
_PATIENCE = 10.0  # with a process that SIGKILL does not end, as it is another user's or waits for a disk


class ProcessEntry:
    def __init__(self, parent: int, started: float) -> None:
        self.parent = parent
        self.started = started  # in seconds since boot; infinite if that is unknown


def process_table() -> dict[int, ProcessEntry]:
    """Every process that is alive."""
    if not os.path.exists("/proc/self/stat"):
        with os.popen("exec ps -A -o pid= -o ppid= -o state= -o comm=") as listing:
            rows = [line.split() for line in listing]
        alive = (row for row in rows if row[2][0] != "Z" and row[-1] != "ps")
        return {int(row[0]): ProcessEntry(int(row[1]), float("inf")) for row in alive}
    table, tick = {}, os.sysconf("SC_CLK_TCK")
    for name in filter(str.isdecimal, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as stat:
            fields = stat.read().rpartition(b")")[2].split()
            if fields[0] != b"Z" or int(fields[17]) > 1:  # A zombie may have other threads left.
                table[int(name)] = ProcessEntry(int(fields[1]), int(fields[19]) / tick)
    return table


def with_descendants(roots: Iterable[int], table: dict[int, ProcessEntry]) -> set[int]:
    found = level = set(roots)
    while level := {pid for pid, entry in table.items() if entry.parent in level} - found:
        found = found | level
    return found


def kill(pids: Iterable[int]) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(pid, signal.SIGKILL)


def kill_descendants(root: int) -> bool:
    """Whether there were any."""
    kill(descendants := with_descendants([root], process_table()) - {root})
    return bool(descendants)


def _reap(child: int) -> int | None:
    """Collect every child that has exited, and return the status of that one if it is among them."""
    found = None
    with contextlib.suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == child:
                found = os.waitstatus_to_exitcode(ended[1])
    return found


def _has_children() -> bool:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    return True


def _watch(child: int, socket: int) -> int | None:
    """Returns the child's status once it has exited, or None once it is to be killed."""
    signals, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    kill_at = None
    while (status := _reap(child)) is None:
        timeout = None if kill_at is None else max(0, kill_at - time.monotonic())
        ready = select.select([socket, signals], [], [], timeout)[0]
        if signals in ready:
            os.read(signals, 4096)
        if socket in ready:
            if not (message := os.read(socket, KILL_AT.size)):
                return None
            [kill_at] = KILL_AT.unpack(message)
        elif timeout == 0:
            return None
    return status


def main(child: int) -> None:
    """Standard input is the socket."""
    status = None
    with contextlib.suppress(OSError):
        status = _watch(child, 0)
    if status is None:
        kill_descendants(os.getpid())
        kill([child])
    give_up_at = time.monotonic() + _PATIENCE
    while _has_children() and time.monotonic() < give_up_at:
        kill_descendants(os.getpid())
        time.sleep(0.002)
    with contextlib.suppress(OSError):
        os.write(0, STATUS.pack(-signal.SIGKILL if status is None else status))


if __name__ == "__main__":
    main(int(sys.argv[1]))
