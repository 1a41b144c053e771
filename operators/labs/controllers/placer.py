"""Finding out where each node may go, and what room there is."""

import functools
import json
import time
from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatchcase

from wireloom import Condition, Context, UsageError, Views

from ...kit.names import digest
from ..decisions.capacity import Capacity
from ..decisions.placement import Unplaceable, place
from ..resources import SRLINUX, Lab, LabSpec, Placement
from ..settings import Settings
from ..topology.findings import BadTopology
from ..topology.model import Node, Topology
from .node_set import NodeSet

# Seconds until an unschedulable node is moved. Labs placed at once may have counted on the same capacity.
UNSCHEDULABLE_TIMEOUT = 60.0


def capacity_of(ctx: Context, cluster: str) -> Capacity:
    views = Views(ctx)
    return Capacity(views.shared(cluster, "nodes"), views.shared(cluster, "pods"))


def open_to_labs(settings: Settings, ctx: Context) -> set[str]:
    """The clusters that may run labs.

    By default home is left out: a privileged node can take over its host, and home has the fleet's
    credentials.
    """
    chosen = {one.name for one in ctx.clusters(settings.lab_clusters)}
    return chosen if settings.lab_clusters.strip() or len(chosen) == 1 else chosen - {ctx.home.name}


def selected_clusters(ctx: Context, spec: LabSpec) -> tuple[set[str], list[tuple[Placement, set[str]]]]:
    """Those that the Lab asks for, and those that each placement leaves of them. Raises BadTopology."""

    def matching(selector: str, key: str) -> set[str]:
        try:
            return {one.name for one in ctx.clusters(selector)}
        except UsageError as error:
            raise BadTopology([f"{key}: {error}"]) from None

    anywhere, rules = matching(spec.cluster_selector, "spec.clusterSelector"), []
    for index, rule in enumerate(spec.placements):
        clusters = anywhere & matching(rule.cluster_selector, f"spec.placements[{index}]")
        rules.append((rule, clusters & {rule.cluster} if rule.cluster else clusters))
    return anywhere, rules


def rules_digest(spec: LabSpec) -> str:
    rules = [[rule.nodes, rule.cluster, rule.cluster_selector] for rule in spec.placements]
    return digest(json.dumps([spec.cluster_selector, rules]))


class Placer:
    """Chooses each node's cluster, from the Lab's rules and the clusters' free capacity.

    Capacity is read only for a node that needs a place, so other Pods do not wake a lab that is fully placed.
    """

    def __init__(self, settings: Settings, ctx: Context, lab: Lab, node_sets: Mapping[str, NodeSet]) -> None:
        self._ctx, self._lab, self._node_sets = ctx, lab, node_sets
        self._capacity_of = functools.cache(functools.partial(capacity_of, ctx))
        self._has_srlinux = functools.cache(lambda cluster: ctx.cluster(cluster).has(SRLINUX))
        self._ready = {one.name for one in ctx.clusters() if one.ready}
        self._open = open_to_labs(settings, ctx)
        self._anywhere, self._rules = selected_clusters(ctx, lab.spec)

    def place(self, topology: Topology) -> tuple[dict[str, str], str]:
        """Each node's cluster, and why a node fits nowhere, in which case none is added or moved."""
        before = {
            node.name: node.cluster
            for node in self._lab.status.nodes
            if node.name in topology.nodes and node.cluster and node.cluster in self._node_sets
        }
        settled = {name: where for name, where in before.items() if self._stays(topology.nodes[name], where)}
        for name, cluster in list(settled.items()):
            if self._is_stuck(topology.nodes[name], cluster):
                with suppress(Unplaceable):  # With no better cluster, it waits where it is.
                    others = [one for one in self._usable(topology.nodes[name]) if one != cluster]
                    rest = {other: where for other, where in settled.items() if other != name}
                    settled = place(topology, rest, {name: others}, self._capacity_of)
        try:
            new = {name: self._usable(node) for name, node in topology.nodes.items() if name not in settled}
            return place(topology, settled, new, self._capacity_of), ""
        except Unplaceable as cause:
            return before, str(cause)

    def _stays(self, node: Node, cluster: str) -> bool:
        """Only an edit of the Lab's own rules moves a running node. A cluster that loses a label keeps it."""
        is_asked_for = cluster in self._asked_for(node.name)
        if is_asked_for and cluster in self._open:
            return True
        is_edited = self._lab.status.placed_for != rules_digest(self._lab.spec)
        return (is_asked_for or not is_edited) and self._node_sets[cluster].may_run(node)

    def _asked_for(self, node: str) -> set[str]:
        return next(
            (clusters for rule, clusters in self._rules if fnmatchcase(node, rule.nodes)), self._anywhere
        )

    def _usable(self, node: Node) -> list[str]:
        if not (asked_for := self._asked_for(node.name)):
            raise Unplaceable(f"no registered cluster matches the selectors and placements for {node.name}")
        if not (permitted := asked_for & self._open):
            clusters = ", ".join(sorted(asked_for)[:10])
            raise Unplaceable(
                f"{node.name} may go to {clusters}, which the operator's --lab-clusters must select"
            )
        if not (ready := sorted(permitted & self._ready)):
            raise Unplaceable(f"no cluster that {node.name} may use is ready")
        if node.is_srlinux and not (ready := list(filter(self._has_srlinux, ready))):
            raise Unplaceable(f"no cluster that {node.name} may use has the CRD of the srlinux operator")
        return ready

    def _is_stuck(self, node: Node, cluster: str) -> bool:
        node_set = self._node_sets[cluster]
        if not node_set.reachable or not (pod := node_set.pod(node.pod)) or pod["spec"].get("nodeName"):
            return False
        scheduled = Condition.of(pod, "PodScheduled")
        since = scheduled.last_transition_time
        return scheduled.status is False and bool(
            since and time.time() - since.timestamp() > UNSCHEDULABLE_TIMEOUT
        )
