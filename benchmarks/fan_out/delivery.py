"""The example's Bundle goes to every member. The home cluster is real, and the members are SIMULATED."""

import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import yaml

from wireloom import Condition, Kind
from wireloom.model.objects import Object
from wireloom.store.workqueue.counts import read_counts

from ..cluster import Cluster, fresh_cluster
from ..figures import Figures, Sample, alternate
from ..manifests import NAMESPACE, kubeconfig_secret
from ..roles import Roles, installed
from ..simulator import Members, simulated
from .members import ROUND_TRIP

EXAMPLE = Path(__file__).parents[2] / "examples/bundle/bundle.py"
BUNDLE = Kind("example.com/v1", "Bundle")
_NAME = "base"
_TIME = "time (s)"
_RUNS = "most runs of a live member"
_WRITES = "status writes"
_ONE_DEAD_IN = 100
_POLL_INTERVAL = 0.25


def deliver(runs: int, scale: float) -> Figures:
    count = max(10, round(1_000 * scale))
    dead = count // _ONE_DEAD_IN  # The quick form has none, and so waits for no call to time out.
    title = f"{count:,} members, {ROUND_TRIP * 1000:g} ms away, {dead} of them dead"
    figures = alternate(title, runs, {"Wireloom": partial(_measure, count, dead)})
    for measure, most in (_TIME, 10), (_RUNS, 1), (_WRITES, 20):
        worst = max(figures.values("Wireloom", f"An edit, {measure}"))
        figures.expect(f"An edit for {count:,} members: {measure}", worst, at_most=most)
    return figures


def _measure(count: int, dead: int) -> Sample:
    names = [f"c{number}" for number in range(count)]
    doomed = names[::_ONE_DEAD_IN][:dead]
    with (
        fresh_cluster() as home,
        simulated("benchmarks.fan_out.members") as members,
        installed(home, EXAMPLE) as roles,
    ):
        crd = subprocess.check_output(
            [sys.executable, "-m", "wireloom", "crds", EXAMPLE], env=roles.environment
        )
        home.install(BUNDLE, yaml.safe_load(crd))
        home.create(_registration(name, members) for name in names)
        roles.start("watcher", "watcher", "scheduler", "worker")
        health = roles.store.registry.health
        _wait(roles, lambda: sum(one.ready for one in health().values()) == count + 1, "every cluster")
        roles.wait_until_idle()
        members.ask("/kill", doomed)
        release = partial(_release, home, members, roles, [name for name in names if name not in doomed])
        return release("First delivery", 1) | release("An edit", 2)


def _release(
    home: Cluster, members: Members, roles: Roles, live: list[str], title: str, generation: int
) -> Sample:
    """The counts run until the status has every member as current or failing, and no live one has work."""

    def is_over() -> bool:
        bundle = home.client.get(BUNDLE, NAMESPACE, _NAME)
        if Condition.of(bundle, "Ready").observed_generation != generation:
            return False
        counts, queue = bundle["status"]["fanOut"], roles.store.queue.snapshot()
        is_reported = counts["current"] == len(live) == counts["selected"] - counts["failing"]
        busy = {one.cluster for one in queue.sub_queues} | {one.cluster for one in queue.tickets}
        return is_reported and busy.isdisjoint(live)

    runs, writes, cpu = (
        _runs(roles, live),
        home.writes_to("bundles", subresource="status"),
        roles.cpu_seconds(),
    )
    began, spec = time.monotonic(), _spec(generation)
    if generation == 1:
        metadata = {"name": _NAME, "namespace": NAMESPACE}
        home.create(
            [{"apiVersion": BUNDLE.api_version, "kind": BUNDLE.kind, "metadata": metadata, "spec": spec}]
        )
    else:
        home.patch(BUNDLE, _NAME, {"spec": spec})
    arrival = partial(members.ask, f"/arrivals/{generation}", len(live))
    _wait(roles, arrival, "every live member to have it")
    cpu = roles.cpu_seconds() - cpu
    _wait(roles, is_over, "the status")
    runs = _runs(roles, live) - runs
    sample = {
        _TIME: arrival() - began,
        "CPU (s)": cpu,
        "runs for each live member": runs.total() / len(live),
        _RUNS: max(runs.values()),
        _WRITES: home.writes_to("bundles", subresource="status") - writes,
    }
    return {f"{title}, {measure}": value for measure, value in sample.items()}


def _wait(roles: Roles, check: Callable[[], object], what: str) -> None:
    """These checks are costly, and would slow what they wait for."""

    def check_or_rest() -> object:
        if not (result := check()):
            time.sleep(_POLL_INTERVAL)
        return result

    roles.wait_until(check_or_rest, what)


def _runs(roles: Roles, clusters: list[str]) -> Counter[str]:
    """However they ended, so those that were parked count too."""
    runs = Counter[str]()
    for count in read_counts(roles.store.connection, clusters):
        runs[count.cluster] += count.value * (count.what == "runs")
    return runs


def _registration(name: str, members: Members) -> Object:
    secret = kubeconfig_secret(name, members.kubeconfig(name))
    secret["metadata"]["labels"] = {"region": "eu"}
    return secret


def _spec(release: int) -> Object:
    """Three objects, of which an edit changes the last to be applied."""

    def manifest(kind: str, name: str, **parts: Object) -> Object:
        return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": NAMESPACE}, **parts}

    manifests = [
        manifest("ServiceAccount", "web"),
        manifest("ConfigMap", "settings", data={"colour": "blue"}),
        manifest("ConfigMap", "version", data={"release": str(release)}),
    ]
    return {"clusters": "region=eu", "manifests": manifests}
