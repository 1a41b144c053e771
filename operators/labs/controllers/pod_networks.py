"""Which of a lab's nodes reach each other's eth0, when the lab is spread over clusters."""

from collections.abc import Iterator, Mapping

from wireloom import Context

from ..resources import POD_NETWORK_LABEL, Lab
from ..topology.model import Node
from .node_set import NodeSet


class PodNetworks:
    """Clusters share a Pod network only if their Secrets say so.

    Many clusters use the same range of addresses, so another cluster's could lead to a stranger's Pod.
    """

    def __init__(
        self,
        ctx: Context,
        lab: Lab,
        nodes: Mapping[str, Node],
        placed: Mapping[str, str],
        node_sets: Mapping[str, NodeSet],
    ) -> None:
        self._networks = {one.name: one.labels.get(POD_NETWORK_LABEL) for one in ctx.clusters()}
        self._clusters = {name: cluster for name, cluster in placed.items() if not nodes[name].kind.passive}
        self._addresses = {}
        last_seen = {node.name: node.address for node in lab.status.nodes}
        for name, cluster in self._clusters.items():
            pod = node_sets[cluster].pod(nodes[name].pod) or {"status": {}}
            self._addresses[name] = (
                pod["status"].get("podIP") if node_sets[cluster].reachable else last_seen.get(name)
            )

    def addresses_reached_from(self, cluster: str) -> dict[str, str]:
        return {
            name: address
            for name, address in self._addresses.items()
            if address and self._are_joined(cluster, self._clusters[name])
        }

    def warnings(self) -> Iterator[str]:
        clusters = sorted(set(self._clusters.values()))
        if not all(self._are_joined(clusters[0], other) for other in clusters[1:]):
            yield (
                f"nodes' names do not resolve between the clusters {', '.join(clusters)}: if their Pods "
                f"reach each other, give their Secrets the same label {POD_NETWORK_LABEL}"
            )

    def _are_joined(self, one: str, other: str) -> bool:
        return bool(self._networks.get(one)) and self._networks.get(one) == self._networks.get(other)
