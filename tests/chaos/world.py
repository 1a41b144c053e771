"""Three clusters, two of each role, and rounds of edits and faults.

A later edit would hide a lost one, so each round ends in calm, and the fleet must then converge unaided.
"""

import itertools
import random
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from support.api import CONFIG_MAP, GADGET_CRD, SECRET, WIDGET, WIDGET_CRD, Api, crd
from support.installation import Installation, eventually
from support.kube.fault_proxy import FaultProxy

from wireloom import WireloomError
from wireloom.local import LocalFleet, RedisServer, wait_until

from . import checker
from .faults import FAULTS, GUARDED, GUARDED_NAMES
from .parcels import PARCEL, Parcels

SUBJECT = Path(__file__).with_name("subject.py")
NAMES = [f"w{number}" for number in range(6)]
EDIT_INTERVAL = 0.02
PARCEL_SHARE = 0.1  # of the edits
# Workers alone get the short grace, since a watcher would also apply it to a member's Secret.
OPTIONS = {"watcher": {}, "scheduler": {}, "worker": {"removal_grace": 0.5}}


@dataclass
class Report:
    rounds: int = 0
    edits: int = 0
    runs: int = 0
    steady_children: int = 0
    lost_changes: list[str] = field(default_factory=list)
    overlapping_runs: list[str] = field(default_factory=list)
    seen_as_absent: list[str] = field(default_factory=list)
    duplicate_children: set[str] = field(default_factory=set)
    cleanups_of_live_objects: list[str] = field(default_factory=list)
    leaked_children: set[str] = field(default_factory=set)
    wrongly_pruned_children: list[str] = field(default_factory=list)
    crashes: list[str] = field(default_factory=list)

    @property
    def findings(self):
        return {name: found for name, found in vars(self).items() if not isinstance(found, int)}


def play(folder, *, seed, seconds=0, faults=tuple(FAULTS), patience=60):
    """Rounds of `faults` in a seeded order, until each has had one and `seconds` have passed."""
    dice, deadline = random.Random(seed), time.monotonic() + seconds
    with ExitStack() as stack:
        world = World(stack, folder, random.Random(seed + 1))
        world.check(patience=120)
        world.note_claims()
        while not world.report.rounds or time.monotonic() < deadline:
            for name in dice.sample(faults, len(faults)):
                if world.report.rounds >= len(faults) and time.monotonic() >= deadline:
                    break
                with world.edits():
                    world.linger(dice.uniform(0.5, 1.5))
                    with FAULTS[name](world, dice):
                        world.linger(dice.uniform(0, 2))
                    world.linger(dice.uniform(0, 0.5))
                world.report.rounds += 1
                # A status follows its children by a second, which a short run spends only once.
                with_status = seconds > 0 or world.report.rounds == len(faults)
                verdict = world.check(patience=patience, with_status=with_status)
                print(f"{name}: converged {verdict}", flush=True)
                world.replace_the_dead()
        return world.finish()


class World:
    def __init__(self, stack, folder, editors_dice):
        self.servers = stack.enter_context(LocalFleet(["mgmt", "edge1", "edge2"]))
        self.redis = stack.enter_context(RedisServer())
        for server in self.servers:
            Api(server).install(WIDGET_CRD, GADGET_CRD, crd(PARCEL))
        self.installation = stack.enter_context(Installation(self.servers, self.redis.url, folder))
        self.proxy = stack.enter_context(FaultProxy(self.servers["edge2"]))
        self.report, self.users = Report(), {}
        self._apis = {name: self.installation[name] for name in self.servers.names}
        self._dice, self._values = editors_dice, itertools.count(1)
        for api, name in itertools.product(self._apis.values(), NAMES):
            api.widget(name, 0, labels=GUARDED if name in GUARDED_NAMES else None)
            api.create(CONFIG_MAP, f"source-{name}", data={"value": "0"})
        self.parcels = Parcels(self._apis, editors_dice)
        self.register("edge1")
        self.register("edge2")
        self._processes = {role: [] for role in OPTIONS}
        self.replace_the_dead()

    def kubeconfig(self, cluster):
        """That of edge2 leads through the proxy."""
        server = self.proxy if cluster == "edge2" else self.servers[cluster]
        return server.kubeconfig_for(self.users.get(cluster, "admin"))

    def register(self, cluster):
        data, labels = {"value": self.kubeconfig(cluster)}, GUARDED | {"site": cluster}
        self._apis["mgmt"].create(
            SECRET, f"{cluster}-kubeconfig", metadata={"labels": labels}, stringData=data
        )

    def note_claims(self):
        eventually(lambda: len(checker.claims(self._apis)) == 2 * len(GUARDED_NAMES), "every claim")
        self._claims = checker.claims(self._apis)

    def any_process(self, role, dice):
        return dice.choice(self._processes[role])

    def forget(self, role, process):
        """It has ended as it was told to."""
        self._processes[role].remove(process)

    def replace_the_dead(self):
        for role, processes in self._processes.items():
            self.report.crashes += [one.name for one in processes if one.returncode not in (None, -9)]
            processes[:] = [one for one in processes if one.running]
            processes += [
                self.installation.start(role, SUBJECT, **OPTIONS[role]) for _ in range(2 - len(processes))
            ]
        everyone = {one.pid for processes in self._processes.values() for one in processes}
        eventually(lambda: everyone <= self._announced(), "every process to be back at work", timeout=60)

    def _announced(self):
        with suppress(WireloomError):
            return {one.pid for one in self.installation.store.heartbeats.alive()}
        return set()

    def linger(self, seconds):
        """Let edits go on. This is the length of a fault, not a wait for anything."""
        time.sleep(seconds)

    @contextmanager
    def edits(self):
        stopping = threading.Event()
        self.parcels.begin_round()

        def keep_editing():
            while not stopping.wait(EDIT_INTERVAL):
                with suppress(WireloomError):  # its server may be down
                    self._edit()
                    self.report.edits += 1

        editor = threading.Thread(target=keep_editing)
        editor.start()
        try:
            yield
        finally:
            stopping.set()
            editor.join()

    def _edit(self):
        if self._dice.random() < PARCEL_SHARE:
            self.parcels.edit()
        else:
            self._edit_for_subject()

    def _edit_for_subject(self):
        api, name = self._dice.choice(list(self._apis.values())), self._dice.choice(NAMES)
        choice, value = self._dice.random(), next(self._values)
        if choice < 0.45:
            api.patch(WIDGET, name, {"spec": {"size": value}})
        elif choice < 0.9:
            api.patch(CONFIG_MAP, f"source-{name}", {"data": {"value": str(value)}})
        else:
            children = api.client.list(CONFIG_MAP, api.namespace, labels=f"child-of={name}")
            if len(children) > 1:  # before the evidence is deleted
                self.report.duplicate_children.add(f"{api.server.name}/{name}")
            for child in children:
                api.delete(CONFIG_MAP, child["metadata"]["name"])

    def check(self, *, patience, with_status=False):
        began, stale, leaked = time.monotonic(), {"the API servers do not answer"}, set()

        def has_converged():
            nonlocal stale, leaked
            with suppress(WireloomError):
                deletions = self.installation.store.deletions
                deletions.approve(deletions.held())  # Many edits withdraw a Parcel from both members.
                behind, duplicated = checker.inspect(self._apis)
                self.report.duplicate_children |= duplicated
                lost, leaked = self.parcels.inspect(with_status=with_status)
                stale = behind | lost
            return not (stale or leaked)

        try:
            wait_until(has_converged, timeout=patience, what="every child")
        except WireloomError:
            self.report.lost_changes += stale
            self.report.leaked_children |= leaked
            verdict = f"NEVER: {', '.join(sorted(stale | leaked))}"
        else:
            verdict = f"in {time.monotonic() - began:.1f} s"
        steady, pruned = self.parcels.end_round()
        self.report.steady_children += len(steady)
        self.report.wrongly_pruned_children += pruned
        return verdict + (f", but PRUNED {', '.join(pruned)}" if pruned else "")

    def finish(self):
        runs, mishaps = checker.read_log(self.installation.folder / "runs")
        lost_claims = [name for name, _ in self._claims.items() - checker.claims(self._apis).items()]
        self.report.seen_as_absent = mishaps["absent"]
        self.report.cleanups_of_live_objects = mishaps["clean"] + lost_claims
        self.report.runs = sum(map(len, runs.values()))
        self.report.overlapping_runs = checker.overlaps(runs)
        self.installation.quiet = True
        return self.report
