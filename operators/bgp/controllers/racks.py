"""Keeps each cluster's LabelDiscovery. It reads the Nodes only to fill one that is new."""

from contextlib import suppress

from wireloom import AlreadyExists, Condition, Context, Key, Metadata, Requeue

from ..decisions import peers
from ..resources import BGP_PEER, DOMAIN, NODE, LabelDiscovery, LabelDiscoverySpec, labels_for
from ..settings import Settings

_AT_ONCE = Requeue(after=0)
_BLOCKED = f"{DOMAIN}/blocked"  # in place of the condition, where the CRD has no conditions

_UNBLOCKED = Condition(type="Blocked", status=False, reason="Peering", message="Discovered routers get peers")
_NO_REMOTE_AS = Condition(
    type="Blocked",
    status=True,
    reason="RemoteAsMissing",
    message="No peer is made or changed until --bgp-remote-as gives the routers' AS number",
)
_NO_CALICO = Condition(
    type="Blocked",
    status=True,
    reason="CalicoApiMissing",
    message="No peers can be made until projectcalico.org/v3 is served: install Calico's API server",
)


def reconcile(settings: Settings, ctx: Context, key: Key) -> Requeue | None:
    if not ctx.has(LabelDiscovery):
        return None
    label = settings.node_topology_label
    discovery = ctx.get(LabelDiscovery, settings.default_name, namespace=settings.namespace)
    if discovery is None:
        metadata = Metadata(
            name=settings.default_name, namespace=settings.namespace, labels=labels_for("LabelDiscovery")
        )
        with suppress(AlreadyExists):
            ctx.create(LabelDiscovery(metadata=metadata, spec=LabelDiscoverySpec(topology_label=label)))
        return _AT_ONCE
    if discovery.status is None:
        values = {node["metadata"]["labels"][label] for node in ctx.list(NODE, labels=label)} - {""}
        racks = {value: {"finalized": False} for value in values}
        ctx.patch_status(discovery, {"discovered_topology_values": racks})
        return _AT_ONCE  # The next run reads no Nodes, so their heartbeats stop waking this key.

    if discovery.spec and discovery.spec.topology_label != label:
        message = (
            f"spec.topology_label is {discovery.spec.topology_label}, but --node-topology-label is {label}. "
            "New Jobs and peers use the flag. To move all racks, delete the peers and the discoveries"
        )
        ctx.event(discovery, "LabelMismatch", message, warning=True)
    obstacles = [_NO_REMOTE_AS] if settings.bgp_remote_as is None else []
    if ctx.has(BGP_PEER):
        _delete_link_local_peers(ctx, discovery)
    else:
        obstacles.append(_NO_CALICO)
    for obstacle in obstacles:
        ctx.event(discovery, obstacle.reason, obstacle.message, warning=True)
    _report(ctx, discovery, obstacles[0] if obstacles else _UNBLOCKED)
    return None


def _delete_link_local_peers(ctx: Context, discovery: LabelDiscovery) -> None:
    """Whatever the flags, and also in a rack that has no result: such a peer can only do harm."""
    for peer in ctx.list(BGP_PEER):
        if peers.is_ours(peer) and peers.breaks_bird(peer):
            ctx.delete(peer, version=peer["metadata"]["resourceVersion"])
            message = (
                f"Deleted {peer['metadata']['name']}: the link-local {peer['spec']['peerIP']} "
                "makes BIRD refuse its whole IPv6 config"
            )
            ctx.event(discovery, "LinkLocalPeerDeleted", message, warning=True)


def _report(ctx: Context, discovery: LabelDiscovery, blocked: Condition) -> None:
    """cni-nanny's CRD drops conditions, and an Event expires, so there an annotation tells the cause."""
    noted = discovery.metadata.annotations.get(_BLOCKED)
    if not blocked.status:
        # The condition is cleared but never added, since that CRD would drop it again in every run.
        if Condition.of(discovery, blocked.type).status:
            discovery = ctx.patch_status(discovery, conditions=[blocked])
    elif noted != blocked.message:
        discovery = ctx.patch_status(discovery, conditions=[blocked], allow_loss=True)
    is_lost = blocked.status and Condition.of(discovery, blocked.type).status is None
    if (note := blocked.message if is_lost else None) != noted:
        ctx.patch(discovery, {"metadata": {"annotations": {_BLOCKED: note}}})
