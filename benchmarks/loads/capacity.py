"""Loads of slow keys. A worker must use all its threads, and nothing of a run may go on after its end."""

import ctypes
import fcntl
import itertools
import subprocess
import time
from pathlib import Path
from typing import TYPE_CHECKING

from wireloom import HOME, Context, Key

from .journal import note
from .load import CONFIG_MAP, config_map, load

if TYPE_CHECKING:
    from .harness import Rig

_THREADS = 4 * 16  # of a worker with default settings


def _arrive_one_by_one(rig: "Rig", seconds: float) -> None:
    """Keys that arrive apart are dispatched apart, so each may take a slot to itself."""
    rig.start()
    for number in range(rig.size):
        rig.put_at_home(config_map(f"slow-{number}", seconds=seconds))
        time.sleep(min(0.2, 1 / rig.size))


def _most_at_once(rig: "Rig") -> float:
    changes = sorted(rig.journal.entries("running"))
    return max(itertools.accumulate(entry.value for entry in changes), default=0)


@load("Keys of 40 s: {}", 4)
def slow_keys(rig: "Rig") -> None:
    _arrive_one_by_one(rig, rig.seconds(40))
    rig.go_on(rig.seconds(10))
    rig.expect("keys at once", _most_at_once(rig), at_least=rig.size)


@load("{} keys wait 5 s each", 100)
def waiting_keys(rig: "Rig") -> None:
    _arrive_one_by_one(rig, rig.seconds(5))
    rig.go_on(rig.seconds(10))
    # G6 and G7 keep a quarter of the threads for other work.
    rig.expect("keys at once", _most_at_once(rig), at_least=min(rig.size, _THREADS * 3 // 4))


def wait(ctx: Context, key: Key) -> None:
    if obj := ctx.get(CONFIG_MAP, key):
        note("running", key, +1)
        time.sleep(float(obj["data"]["seconds"]))
        note("running", key, -1)


slow_keys.app.controller(CONFIG_MAP)(wait)
waiting_keys.app.controller(CONFIG_MAP)(wait)


@load("A key holds the GIL for {} s", 10, no_tenfold="that is past its timeout")
def held_gil(rig: "Rig") -> None:
    rig.start()
    rig.put_at_home(config_map("holder", seconds=rig.size))
    rig.wait_until(lambda: rig.journal.count("wrote"), "its write", at_most=2 * rig.size + 5)
    rig.expect("runs", rig.journal.count("began"), at_most=1)
    rig.expect("writes", rig.journal.count("wrote"), at_least=1)


@held_gil.app.controller(CONFIG_MAP)
def hold_gil(ctx: Context, key: Key) -> None:
    if obj := ctx.get(CONFIG_MAP, key):
        note("began", key)
        ctypes.PyDLL(None).sleep(int(obj["data"]["seconds"]))  # PyDLL keeps the GIL during a call.
        ctx.patch(obj, {"data": {"done": "yes"}})
        note("wrote", key)


@load("Runs that start a subprocess and time out: {}", 1)
def subprocesses(rig: "Rig") -> None:
    def survivors() -> int:
        return sum(not _is_free(path) for path in rig.roles.folder.glob("*.lock"))

    rig.start()
    rig.home.create(config_map(f"parent-{number}") for number in range(rig.size))
    rig.go_on(rig.seconds(10))
    rig.wait_until(lambda: rig.journal.count("began") > rig.size, "a retry")
    rig.catch_up()
    rig.stop_measuring()
    rig.processes["worker"].stop()
    rig.expect("runs", rig.journal.count("began"))
    rig.expect("overlaps", rig.journal.count("overlap"), at_most=0)
    rig.expect("keys whose subprocess outlived the worker", survivors(), at_most=0)


@subprocesses.app.controller(CONFIG_MAP, timeout=2)
def run_subprocess(ctx: Context, key: Key) -> None:
    note("began", key)
    if not _is_free(path := Path(f"{key.name}.lock")):
        note("overlap", key)
    with path.open("w") as file:  # The subprocess inherits the lock, and has it for as long as it lives.
        fcntl.flock(file, fcntl.LOCK_SH)
        child = subprocess.Popen(["sleep", "20"], stdin=file)
    child.wait()


def _is_free(path: Path) -> bool:
    with path.open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


@load("One key writes to {} members, each 150 ms away; `timeout=10`", 100, no_tenfold="it takes minutes")
def distant_members(rig: "Rig") -> None:
    def ready() -> int:
        return sum(health.ready for health in rig.store.registry.health().values())

    names = [f"far-{number}" for number in range(rig.size)]
    rig.start()
    rig.join(*names)
    rig.wait_until(lambda: ready() > rig.size, "every member")
    rig.behave(*names, delay=0.15)
    rig.put_at_home(config_map("source", members=rig.size))
    took = rig.wait_until(lambda: rig.journal.count("ended"), "the last member", at_most=70)
    rig.expect("tries", rig.journal.count("began"))
    reached = max((entry.value for entry in rig.journal.entries("reached")), default=0)
    rig.expect("members reached", reached, at_least=rig.size)
    rig.expect("took (s)", took)


@distant_members.app.controller(
    CONFIG_MAP, clusters=HOME, reads=[CONFIG_MAP], writes=[CONFIG_MAP], timeout=10
)
def write_everywhere(ctx: Context, key: Key) -> None:
    if key.name == "source" and (obj := ctx.get(CONFIG_MAP, key)):
        note("began", key)
        for number in range(int(obj["data"]["members"])):
            ctx.cluster(f"far-{number}").apply(config_map("copy", text="hello"))
            note("reached", key, number + 1)
        note("ended", key)
