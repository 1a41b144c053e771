"""Links between two clusters, with real kubelets and agents. It needs what the wiring demo does."""

import time
from collections.abc import Iterable

from wireloom import Condition, Kind
from wireloom.cli.demo.environment import HOME
from wireloom.cli.demo.wiring import WiringDemo, check_machine
from wireloom.model.objects import Object

from ..cluster import PATIENCE, Cluster
from ..figures import Figures, Sample, alternate
from ..manifests import NAMESPACE

LINK = Kind("inv.nephio.org/v1alpha1", "Link")
_RATE = "Links a second"
_WRITES = "API writes for each Link, with its creation"
_WRITTEN = "links", "vniclaims", "ports"


def wire(runs: int, scale: float) -> Figures:
    check_machine()
    count = round(200 * scale)
    figures = alternate(f"Create and wire {count} Links", runs, {"Wireloom": lambda: _measure(count)})
    figures.expect(
        f"Wire {count} Links between two clusters (a second)", figures.median("Wireloom", _RATE), at_least=20
    )
    return figures


def _measure(count: int) -> Sample:
    with WiringDemo() as demo:
        for step in demo.start_clusters, demo.start_operator, demo.start_pods, lambda: demo.link("leaf2"):
            step()
        clusters = {name: Cluster(one.server) for name, one in demo.clusters.items()}
        home, before = clusters[HOME], _writes(clusters.values())
        with home.observer(LINK, _name_if_wired) as wired:
            began = time.monotonic()
            home.create(map(_link, range(count)))
            demo.wait(lambda: len(wired.seen) == count, "every Link", PATIENCE)
            took = max(wired.seen.values()) - began
        return {_RATE: count / took, _WRITES: (_writes(clusters.values()) - before) / count}


def _writes(clusters: Iterable[Cluster]) -> int:
    return sum(cluster.writes_to(plural) for cluster in clusters for plural in _WRITTEN)


def _link(number: int) -> Object:
    ends = [
        {"topology": NAMESPACE, "nodeName": pod, "interfaceName": f"e{number}"} for pod in ("spine", "leaf2")
    ]
    metadata = {"name": f"l{number}", "namespace": NAMESPACE}
    return {
        "apiVersion": LINK.api_version,
        "kind": LINK.kind,
        "metadata": metadata,
        "spec": {"endpoints": ends},
    }


def _name_if_wired(link: Object) -> str | None:
    return link["metadata"]["name"] if Condition.of(link, "Wired").status else None
