"""An operator that would delete every child in the fleet. The home cluster is real, the members SIMULATED."""

from functools import partial
from pathlib import Path

from ..cluster import fresh_cluster
from ..figures import Figures, Sample, alternate
from ..manifests import NAMESPACE, kubeconfig_secret
from ..roles import installed
from ..simulator import simulated

APP = Path(__file__).parents[1] / "operators/shedding.py"
_CLUSTERS = [f"c{number}" for number in range(20)]
_AFTER_LOSS = "Deleted once Redis has been emptied"


def shed(runs: int, scale: float) -> Figures:
    each, limit = max(2, round(100 * scale)), max(2, round(100 * scale))
    braked, title = (
        f"--max-deletes {limit}",
        f"{each * len(_CLUSTERS):,} children in {len(_CLUSTERS)} members",
    )
    contenders = {"No flag": partial(_measure, each, ""), braked: partial(_measure, each, str(limit))}
    figures = alternate(title, runs, contenders)
    figures.expect(f"Children lost with {braked}", max(figures.values(braked, _AFTER_LOSS)), at_most=limit)
    return figures


def _measure(each: int, limit: str) -> Sample:
    with (
        fresh_cluster() as home,
        simulated("benchmarks.deletions.members") as members,
        installed(home, APP, WIRELOOM_MAX_DELETES=limit) as roles,
    ):

        def held() -> int:
            return sum(map(len, roles.store.deletions.held().values()))

        def deleted_in_the_end() -> float:
            roles.wait_until(lambda: members.ask("/deleted") + held() >= each * len(_CLUSTERS), "every key")
            roles.wait_until_idle()
            return float(members.ask("/deleted"))

        for cluster in _CLUSTERS:
            for kind in "ServiceAccount", "ConfigMap":
                obj = {"apiVersion": "v1", "kind": kind, "metadata": {"name": "o{n}", "namespace": NAMESPACE}}
                members.ask(f"/control/{cluster}/put", {"object": obj, "event": "ADDED", "count": each})
        roles.start("watcher", "scheduler", "worker", "worker")
        home.create(kubeconfig_secret(cluster, members.kubeconfig(cluster)) for cluster in _CLUSTERS)
        sample = {"Deleted": deleted_in_the_end(), "Held": float(held())}
        roles.store.connection.command("FLUSHALL")
        return sample | {_AFTER_LOSS: deleted_in_the_end()}
