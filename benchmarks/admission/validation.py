"""A validation with one fleet lookup. The home cluster is real, and the members are SIMULATED."""

import statistics
import time
from functools import partial

from wireloom import AlreadyExists, Forbidden
from wireloom.local.ports import LOOPBACK, free_port
from wireloom.model.objects import Object

from ..cluster import Cluster, fresh_cluster
from ..contenders import OPERATORS
from ..figures import Figures, Sample, alternate
from ..manifests import kubeconfig_secret, note
from ..roles import installed
from ..simulator import simulated

_ADDED = "Added at the median (ms)"


def write(runs: int, scale: float) -> Figures:
    count = max(10, round(1000 * scale))
    fleets = dict.fromkeys([2, max(3, round(100 * scale))])
    contenders = {f"{members} members": partial(_measure, members, count) for members in fleets}
    figures = alternate(f"{count:,} creates with the handler, and as many without", runs, contenders)
    for fleet in contenders:
        figures.expect(f"{fleet}: a validation adds (ms)", figures.median(fleet, _ADDED), at_most=5)
    return figures


def _measure(members: int, count: int) -> Sample:
    # No handler is asked about the Leases' namespace, which would be that of the objects.
    variables = {
        "WIRELOOM_WEBHOOK_URL": f"https://{LOOPBACK}:{free_port()}",
        "WIRELOOM_LEASE_NAMESPACE": "own",
    }
    with (
        fresh_cluster() as home,
        simulated("benchmarks.simulator") as fleet,
        installed(home, OPERATORS / "unique.py", **variables) as roles,
    ):
        home.create(kubeconfig_secret(f"c{n}", fleet.kubeconfig(f"c{n}")) for n in range(members))
        home.create(note(f"taken-{number}") for number in range(count))
        roles.start("watcher")
        roles.launch("webhook")
        health = roles.store.registry.health
        roles.wait_until(lambda: sum(one.ready for one in health().values()) > members, "every cluster")
        roles.wait_until(lambda: _is_refused(home, "taken-0"), "the handler to be called")
        lists = home.requests_for("configmaps", "LIST")
        # They alternate, so that both meet the same etcd and the same watcher.
        pairs = [
            (_time(home, note(f"plain-{n}")), _time(home, _checked(f"checked-{n}"))) for n in range(count)
        ]
        if not _is_refused(home, "taken-1") or home.requests_for("configmaps", "LIST") != lists:
            raise RuntimeError("the handler did not answer from the caches")
    plain, checked = zip(*pairs, strict=True)
    return {
        "Without, median (ms)": statistics.median(plain),
        "With, median (ms)": statistics.median(checked),
        _ADDED: statistics.median(checked) - statistics.median(plain),
        "With, p99 (ms)": statistics.quantiles(checked, n=100, method="inclusive")[-1],
    }


def _checked(name: str) -> Object:
    obj = note(name)
    obj["metadata"]["labels"] = {"unique": "yes"}
    return obj


def _time(home: Cluster, obj: Object) -> float:
    began = time.perf_counter()
    home.client.create(obj, manager="benchmark")
    return (time.perf_counter() - began) * 1000


def _is_refused(home: Cluster, name: str) -> bool:
    try:
        home.client.create(_checked(name), manager="benchmark", dry_run=True)
    except (Forbidden, AlreadyExists) as error:
        return "the name is in use" in str(error)
    return False
