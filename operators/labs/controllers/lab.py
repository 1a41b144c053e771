"""From a Lab to its nodes and links, and from those to its status."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from wireloom import ClusterGone, Condition, Context, Key, Requeue, WireloomError
from wireloom.model.objects import Object

from ..decisions import status
from ..render import names
from ..render.renderer import NodeObjects, Renderer
from ..resources import API_VERSION, LINK, READY, Lab, LabStatus, NodeStatus
from ..settings import Settings
from ..topology.findings import BadTopology
from ..topology.model import Node
from ..topology.reader import read_lab
from .link_set import LinkSet
from .node_set import NodeSet
from .placer import UNSCHEDULABLE_TIMEOUT, Placer, rules_digest
from .pod_networks import PodNetworks

FINALIZER = "labs.wireloom.io/destroy"

_NO_LINKS = "The home cluster has no Links: install the wiring operator"
_AFTER_OUR_OWN_DELETIONS = Requeue(after=0.2)  # A key is not woken by its own deletions.
_UNTIL_THEY_HAVE_GONE = Requeue(after=2)


def reconcile(settings: Settings, ctx: Context, key: Key) -> Requeue | None:
    if (lab := ctx.get(Lab, key)) is None:
        return None
    if not ctx.has(LINK):
        # Beside the nodes of an earlier spec, a new condition would say that an edit had been carried out.
        if lab.is_running or not lab.status.nodes:
            _report_unready(ctx, lab, "Failed", _NO_LINKS)
        ctx.event(lab, "Failed", _NO_LINKS, warning=True)
        return None
    try:
        sync = _LabSync(settings, ctx, lab)
    except BadTopology as bad:  # The running nodes are left as they are.
        _report_unready(ctx, lab, "Invalid", str(bad), LabStatus(warnings=bad.warnings))
        ctx.event(lab, "Invalid", str(bad), warning=True)
        return None
    return sync.run()


def clean(ctx: Context, key: Key) -> Requeue | None:
    if (lab := ctx.get(Lab, key)) is None:
        return None
    waits = []
    if ctx.has(LINK) and LinkSet(ctx, names.namespace(key.namespace, key.name), _as_owner(lab)).prune():
        waits.append("its Links")
    for name, node_set in _node_sets(ctx, lab, lab.status.clusters).items():
        if not node_set.is_empty:
            node_set.clear()
            cause = node_set.failure if node_set.reachable else "it does not answer"
            waits.append(f"its nodes in cluster {name}" + (f" ({cause})" if cause else ""))
    if not waits:
        return None
    _report_unready(ctx, lab, "Destroying", f"Waiting for the removal of {' and '.join(waits)}")
    return _UNTIL_THEY_HAVE_GONE


class _LabSync:
    """One run for a Lab: it places the nodes, converges them and the Links, and writes the status."""

    def __init__(self, settings: Settings, ctx: Context, lab: Lab) -> None:
        """Reads and decides, and writes nothing. Raises BadTopology."""
        topology = read_lab(lab)
        self._ctx, self._lab, self._nodes = ctx, lab, topology.nodes
        self._node_sets = _node_sets(ctx, lab, lab.status.clusters)
        self._placed, self._unplaced_reason = Placer(settings, ctx, lab, self._node_sets).place(topology)
        self._node_sets |= _node_sets(ctx, lab, set(self._placed.values()) - self._node_sets.keys())
        of_a_pool = any(owner["kind"] == "ProblemEnvironment" for owner in lab.metadata.owner_references)
        self._renderer = Renderer(
            topology, lab.metadata.namespace, lab.metadata.name, settings, isolated=of_a_pool
        )
        self._desired = {name: self._renderer.objects_of(self._nodes[name]) for name in self._placed}
        # Only an edit replaces a node, and not a release that reads the same spec differently.
        for name in _up_to_date(lab).keys() & self._placed.keys():
            node_set = self._node_sets[self._placed[name]]
            self._desired[name] = node_set.as_it_runs(self._nodes[name], self._desired[name])
        self._networks = PodNetworks(ctx, lab, self._nodes, self._placed, self._node_sets)
        self._link_set = LinkSet(ctx, self._renderer.namespace, _as_owner(lab))

    def run(self) -> Requeue | None:
        recorded = {node.name: node.cluster for node in self._lab.status.nodes}
        if any(recorded.get(name) != cluster for name, cluster in self._placed.items()):
            self._report()  # Record the clusters first, so that a crash cannot leave objects unrecorded.
        self._link_set.prune(self._renderer.links)
        self._build_nodes()
        wirable = {name for name, cluster in self._placed.items() if self._node_sets[cluster].is_ours}
        self._link_set.converge(self._renderer, wirable)
        nodes = self._report()
        if failure := next(self._failures(), None):
            raise failure  # The key is retried with backoff.
        if any(node_set.has_deleted for node_set in self._node_sets.values()):
            return _AFTER_OUR_OWN_DELETIONS
        may_need_help = any(node.state in ("Pending", "Failed") for node in nodes)
        return Requeue(after=UNSCHEDULABLE_TIMEOUT) if may_need_help else None

    def _build_nodes(self) -> None:
        wanted: dict[str, dict[str, NodeObjects]] = {cluster: {} for cluster in self._node_sets}
        for name, cluster in self._placed.items():
            wanted[cluster][self._nodes[name].pod] = self._desired[name]
        for cluster, node_set in self._node_sets.items():
            if node_set.reachable:
                local = {name for name, where in self._placed.items() if where == cluster}
                unexposed = {name for name in local if not node_set.may_publish(self._nodes[name])}
                remote = self._networks.addresses_reached_from(cluster)
                services = self._renderer.services(local, remote, unexposed)
                node_set.converge(self._renderer, wanted[cluster], list(services))

    def _failures(self) -> Iterator[WireloomError]:
        for node_set in self._node_sets.values():
            yield from filter(
                None, [node_set.failure, *node_set.refusals.values(), *node_set.refused_services]
            )
        yield from self._link_set.failures.values()

    def _report(self) -> list[NodeStatus]:
        nodes = list(map(self._status_of, self._nodes.values()))
        hosts = _up_to_date(self._lab)
        for node in nodes:
            if node.state == "Unreachable" and (host := hosts.get(node.name)):
                node.host = host
        links = self._link_set.statuses(self._renderer)
        # A cluster that has left the fleet stays listed, so that it is cleared if it returns.
        cleared = {name for name, node_set in self._node_sets.items() if node_set.is_empty}
        used = {*self._placed.values(), *(set(self._lab.status.clusters) - cleared)}
        whole = LabStatus(
            namespace=self._renderer.namespace,
            clusters=sorted(used),
            placed_for=self._lab.status.placed_for if self._unplaced_reason else rules_digest(self._lab.spec),
            ready_nodes=f"{sum(node.state == 'Ready' for node in nodes)}/{len(nodes)}",
            wired_links=f"{sum(link.wired for link in links)}/{len(links)}",
            nodes=nodes,
            links=links,
            warnings=[
                *self._renderer.topology.warnings,
                *self._networks.warnings(),
                *self._link_set.warnings(),
            ],
        )
        refusals = [str(one) for node_set in self._node_sets.values() for one in node_set.refused_services]
        ready = status.readiness(nodes, links, self._link_set.broken(), self._unplaced_reason, refusals)
        self._ctx.patch_status(self._lab, whole, conditions=[ready])
        return nodes

    def _status_of(self, node: Node) -> NodeStatus:
        if node.name not in self._placed:
            return status.of_absent_node(node, None, "Unplaced", self._unplaced_reason)
        node_set = self._node_sets[self._placed[node.name]]
        return node_set.status_of(
            node, self._desired[node.name], self._link_set.of_pod(node_set.pod(node.pod))
        )


def _up_to_date(lab: Lab) -> dict[str, str | None]:
    """The host of each node whose Pod is of the present spec. Only such a node's status has a host."""
    never_edited = lab.metadata.generation == 1
    return {one.name: one.host for one in lab.status.nodes if lab.is_running and (one.host or never_edited)}


def _node_sets(ctx: Context, lab: Lab, clusters: Iterable[str]) -> dict[str, NodeSet]:
    """By cluster. A cluster that has left the fleet is left out, so its nodes are placed again."""
    namespace = names.namespace(lab.metadata.namespace, lab.metadata.name)
    down, node_sets = {one.name for one in ctx.clusters() if not one.ready}, {}
    for name in clusters:
        with suppress(ClusterGone):
            node_sets[name] = NodeSet(
                ctx.cluster(name), namespace, _as_owner(lab), reachable=name not in down
            )
    return node_sets


def _as_owner(lab: Lab) -> Object:
    """The Lab's identity alone, since each of a thousand children would otherwise copy its status."""
    identity = {"namespace": lab.metadata.namespace, "name": lab.metadata.name, "uid": lab.metadata.uid}
    return {"apiVersion": API_VERSION, "kind": "Lab", "metadata": identity}


def _report_unready(
    ctx: Context, lab: Lab, reason: str, message: str, fields: LabStatus | None = None
) -> None:
    ctx.patch_status(
        lab, fields, conditions=[Condition(type=READY, status=False, reason=reason, message=message)]
    )
