"""Puts a load on a fresh installation, and measures it."""

import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import orjson

from wireloom import Kind, WireloomError
from wireloom.local import Process, wait_until
from wireloom.model.objects import Object
from wireloom.store.errors import StoreUnavailable

from ..cluster import fresh_cluster
from ..figures import Target
from ..manifests import kubeconfig_secret
from ..roles import Roles
from ..simulator import Members, simulated
from .gauges import Bystander, LongestCall, LostLocks, PeakMemory, repeating
from .journal import Journal
from .load import BYSTANDERS, EDGE, Load, config_map
from .table import CALL, LOST, WAIT, WATCHER, Row

_DEADLINES = {1: 150, 10: 240}  # seconds for a whole load, by the multiple of its size
_SMALLEST = 4  # `--scale` makes no load smaller than this
_SHORTEST = 0.2  # nor shorter than this share of its time


def measure(load: Load, times: int, scale: float, *, logs: Path) -> Row:
    """A load that stalls or breaks gives a row that says so. The roles' logs are kept if it is missed."""
    size = max(min(load.size, _SMALLEST) * times, round(load.size * times * scale))
    row, began = Row(load.name, load.title.format(f"{size:,}"), load.no_tenfold), time.monotonic()
    logs.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        rig = None
        try:
            rig = Rig(stack, row, size, scale, deadline=began + _DEADLINES[times])
            try:
                load.apply(rig)
                rig.catch_up()
            finally:
                rig.stop_measuring()
        except Exception as error:
            row.failure = str(error).partition("\n")[0][:200] or type(error).__name__
        for role, process in rig.processes.items() if rig and not row.is_met else ():
            shutil.copy(str(process.log), logs / f"{load.name}-{times}x-{role}.log")
    row.seconds = time.monotonic() - began
    return row


class Rig:
    """What a load acts through: a real home cluster, simulated members, and one process of each role."""

    roles: Roles
    journal: Journal

    def __init__(self, stack: ExitStack, row: Row, size: int, scale: float, *, deadline: float) -> None:
        self.size = size
        self.home = stack.enter_context(fresh_cluster())
        self.processes: dict[str, Process] = {}
        self.memory: dict[str, PeakMemory] = {}
        self._stack, self._row, self._scale, self._deadline = stack, row, scale, deadline
        self._gauges, self._editing = ExitStack(), ExitStack()
        self._bystanders: list[Bystander] = []
        self._removed: set[str] = set()

    def start(self, *scheduler_flags: str, **variables: str) -> None:
        """Starts the roles together. Returns once the unrelated key has run, and is being edited."""
        variables |= {"LOAD": self._row.name, "PYTHONPATH": str(Path(__file__).parents[2])}
        self.roles = Roles(self._stack, self.home, "benchmarks.loads.roles_app:app", variables)
        self.store = self.roles.store
        self.journal = Journal(self.roles.folder)
        call, locks = LongestCall(self.store), LostLocks(self.store)
        flags = {"watcher": (), "scheduler": scheduler_flags, "worker": ()}
        self.processes = {role: self.roles.launch(role, *flags[role]) for role in flags}
        self.memory = {role: PeakMemory(process) for role, process in self.processes.items()}
        self._gauges.callback(self._record, call, locks)
        for sample in call.sample, locks.sample, *(one.sample for one in self.memory.values()):
            self._gauges.enter_context(repeating(sample))
        self._gauges.enter_context(self._editing)
        self._add_bystander("mgmt", self.put_at_home)
        self.wait_until(lambda: self._bystanders[0].has_run, "the first run")

    def _add_bystander(self, cluster: str, put: Callable[[Object], None]) -> None:
        def write(number: int) -> None:
            put(config_map("bystander", *BYSTANDERS.namespaces, edit=number))

        self._bystanders.append(Bystander(cluster, write, self.journal))
        self._editing.enter_context(repeating(self._bystanders[-1].edit))

    def put_at_home(self, obj: Object) -> None:
        self.home.client.apply(obj, manager="benchmark", force=True)

    @cached_property
    def members(self) -> Members:
        self._row.title += " (simulated)"
        return self._stack.enter_context(simulated("benchmarks.loads.members"))

    def put(self, obj: Object, count: int = 1, *, cluster: str = EDGE, event: str = "MODIFIED") -> None:
        """Stores copies of an object in a simulated member. `{n}` in it stands for the number of the copy."""
        self.members.ask(f"/control/{cluster}/put", {"object": obj, "count": count, "event": event})

    def behave(self, *clusters: str, **behaviour: object) -> None:
        """Gives simulated members a `delay` or a `fault`."""
        for name in clusters:
            self.members.ask(f"/control/{name}/behave", behaviour)

    def join(self, *clusters: str) -> None:
        """Registers simulated members. EDGE has an unrelated key of its own, beside its load."""
        self.home.create(kubeconfig_secret(name, self.members.kubeconfig(name)) for name in clusters)
        if EDGE in clusters:
            self._add_bystander(EDGE, self.put)

    def remove(self, *clusters: str) -> None:
        self._removed.update(clusters)
        for name in clusters:
            secret = kubeconfig_secret(name, "")["metadata"]
            self.home.client.delete(Kind("v1", "Secret"), secret["namespace"], secret["name"])

    def seconds(self, usual: float) -> float:
        return usual * min(1, max(self._scale, _SHORTEST))

    def wait_until(self, check: Callable[[], object], what: str, *, at_most: float = float("inf")) -> float:
        """Returns the seconds that it took. It returns after `at_most` anyway, and raises at the deadline."""
        began = time.monotonic()
        while time.monotonic() - began < at_most:
            with suppress(StoreUnavailable):
                if check():
                    break
            for role, process in self.processes.items():
                if not process.running:
                    raise RuntimeError(f"the {role} ended with status {process.returncode}")
            if time.monotonic() > self._deadline:
                raise RuntimeError(f"stalled while waiting for {what}")
            time.sleep(0.1)
        return time.monotonic() - began

    def go_on(self, seconds: float) -> None:
        self.wait_until(lambda: False, "the load to end", at_most=seconds)

    def wait_for(self, event: str, keys: int = 1) -> float:
        """Until so many different keys have noted the event."""
        return self.wait_until(
            lambda: self.journal.count(event) >= keys and self.journal.keys(event) >= keys,
            f"{keys:,} keys to note {event!r}",
        )

    def wait_for_cache(self, kind: Kind, objects: int) -> float:
        return self.wait_until(
            lambda: any(
                (one.kind, one.status, one.objects) == (f"v1/{kind.kind}", "synced", objects)
                for one in self.store.caches.states(EDGE)
            ),
            f"a cache of {objects:,} {kind.kind}s",
        )

    def logged(self, text: str) -> list[Any]:
        """The roles' log records that contain a text."""
        lines = (line for process in self.processes.values() for line in process.output().split("\n")[:-1])
        return [orjson.loads(line) for line in lines if text in line and line.startswith("{")]

    def command(self, *words: str) -> str:
        """What `wireloom WORDS` prints, on both streams."""
        argv = [sys.executable, "-m", "wireloom", *words]
        with Process(
            words[0], argv, env=self.roles.environment, log=self.roles.folder / "command"
        ) as process:
            self.wait_until(lambda: not process.running, f"wireloom {words[0]}")
            return process.output()

    def expect(
        self, what: str, measured: float, *, at_least: float | None = None, at_most: float | None = None
    ) -> None:
        """Adds one of the load's own figures. With no bound it is only reported."""
        self._row.own.append(Target(what, measured, at_least, at_most))

    def catch_up(self) -> None:
        """Stops editing the unrelated keys, and waits for them to see their last edits."""
        self._editing.close()
        self.wait_until(lambda: all(one.has_caught_up for one in self._bystanders), "the unrelated key")

    @contextmanager
    def without_bystanders(self) -> Iterator[None]:
        self.catch_up()
        yield
        for bystander in self._bystanders:
            bystander.edit()
            self._editing.enter_context(repeating(bystander.edit))

    def stop_measuring(self) -> None:
        self._gauges.close()

    def _record(self, call: LongestCall, locks: LostLocks) -> None:
        def has_sampled() -> bool:
            with suppress(StoreUnavailable):  # A long call may still be running.
                call.sample()
                return True
            return False

        # A lock can lapse and return between two samples. The watcher then logs that it let the cluster go.
        released = sum(one["cluster"] not in self._removed for one in self.logged('"cluster released"'))
        self.memory["watcher"].sample()
        self._row.shared = {
            LOST: len(self.logged('"a run lost its')) + max(locks.count, released),
            WAIT: max((one.longest_wait() for one in self._bystanders), default=0),
            WATCHER: self.memory["watcher"].megabytes,
        }
        with suppress(WireloomError):
            wait_until(has_sampled, timeout=30, what="Redis")
        self._row.shared[CALL], self._row.longest_call = call.milliseconds, call.name
