"""Keeps each cluster's LabelDiscovery. It reads the Nodes only to fill one that is new."""

from contextlib import suppress

from wireloom import AlreadyExists, Context, Key, Metadata, Requeue

from ..resources import BGP_PEER, NODE, LabelDiscovery, LabelDiscoverySpec, labels_for
from ..settings import Settings

_AT_ONCE = Requeue(after=0)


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
        return _AT_ONCE  # a run that reads no Nodes, and so is not woken by their heartbeats

    if discovery.spec and discovery.spec.topology_label != label:
        message = (
            f"spec.topology_label is {discovery.spec.topology_label}, but --node-topology-label is {label}. "
            "New Jobs and peers use the flag. To move all racks, delete the peers and the discoveries"
        )
        ctx.event(discovery, "LabelMismatch", message, warning=True)
    if not ctx.has(BGP_PEER):
        message = "No peers can be made until projectcalico.org/v3 is served: install Calico's API server"
        ctx.event(discovery, "CalicoApiMissing", message, warning=True)
    return None
