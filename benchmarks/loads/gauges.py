"""What is measured under every load, from outside the roles."""

import bisect
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import resources
from pathlib import Path

import psutil

from wireloom import WireloomError
from wireloom.local import Process
from wireloom.store import Store
from wireloom.store.cache.cluster_locks import ClusterLock
from wireloom.store.redis import scripts

from .journal import Journal

_INTERVAL = 0.2
_RUNAWAY_MB = 4_000  # A role is killed at this size, before it takes the machine's memory.


@contextmanager
def repeating(step: Callable[[], object]) -> Iterator[None]:
    """Calls `step` in a thread, five times a second. It may fail while a load stalls Redis or a server."""

    def repeat() -> None:
        while not stopping.wait(_INTERVAL):
            with suppress(WireloomError, OSError):
                step()

    stopping, thread = threading.Event(), threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


class LongestCall:
    """Follows Redis's SLOWLOG. Its threshold rises to the longest call so far, so the log stays short."""

    def __init__(self, store: Store) -> None:
        self.milliseconds, self._words = 0.0, [""]
        self._connection = store.connection
        self._connection.command("CONFIG", "SET", "slowlog-max-len", 4096)
        self._connection.command("CONFIG", "SET", "slowlog-log-slower-than", 100)

    def sample(self) -> None:
        with self._connection.commands() as redis:
            for entry in redis.slowlog_get(4096):
                if entry["duration"] / 1000 > self.milliseconds and b"SLOWLOG" not in entry["command"]:
                    self.milliseconds = entry["duration"] / 1000
                    self._words = entry["command"].decode(errors="replace").split()
            redis.config_set("slowlog-log-slower-than", max(100, round(self.milliseconds * 1000)))

    @property
    def name(self) -> str:
        """The script, or else the command."""
        files = Path(str(resources.files("wireloom.store.lua"))).glob("*/*.lua")
        names = (f"{file.parent.name}/{file.stem}" for file in files)
        return next((name for name in names if scripts.load(name)[1] in self._words), self._words[0])


class LostLocks:
    """Counts the locks on registered clusters that lapsed, so that any other watcher could take them."""

    def __init__(self, store: Store) -> None:
        self.count = 0
        self._store = store
        self._held: set[ClusterLock] = set()

    def sample(self) -> None:
        held = set(self._store.locks.exchange().locks.values())
        if gone := self._held - held:
            members = self._store.registry.members()
            self.count += sum(lock.cluster in members for lock in gone)
        self._held = held


class PeakMemory:
    """The most that any one process of a role has had resident."""

    def __init__(self, role: Process) -> None:
        self.megabytes = 0.0
        self._role = role

    def sample(self) -> None:
        with suppress(psutil.Error):
            root = psutil.Process(self._role.pid)
            self.megabytes = max(self.megabytes, *map(_peak_mb, [root, *root.children(recursive=True)]))
        if self.megabytes > _RUNAWAY_MB:
            self._role.kill()


def _peak_mb(process: psutil.Process) -> float:
    """Only Linux keeps the peak. Elsewhere this is the present size."""
    with suppress(OSError):
        if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
            return int(found[1]) * 1024 / 1e6
    return float(process.memory_info().rss) / 1e6


class Bystander:
    """An unrelated key in one cluster. It is edited at a steady rate, whether or not it keeps up."""

    def __init__(self, cluster: str, write: Callable[[int], object], journal: Journal) -> None:
        self._event, self._write, self._journal = f"bystander-{cluster}", write, journal
        self._sent: list[float] = []

    @property
    def has_run(self) -> bool:
        return bool(self._journal.count(self._event))

    @property
    def has_caught_up(self) -> bool:
        runs = self._journal.entries(self._event)
        return bool(runs) and runs[-1].value >= len(self._sent) - 1

    def edit(self) -> None:
        sent = time.time()
        self._write(len(self._sent))
        self._sent.append(sent)

    def longest_wait(self) -> float:
        """From sending an edit until a run has seen it or a later one."""
        runs = self._journal.entries(self._event)
        edits = [run.value for run in runs]
        # An edit that was never seen has waited until now. Those before the first run waited for the join.
        answered = [*(run.at for run in runs), time.time()]
        return max(
            (
                answered[bisect.bisect_left(edits, number)] - sent
                for number, sent in enumerate(self._sent)
                if sent > answered[0]
            ),
            default=0,
        )
