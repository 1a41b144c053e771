"""Takes one rack from its Nodes to its peers. Its key is that of its BgpPeerDiscovery, present or not.

A heartbeat wakes only its Node's rack, which reads no Node unless it needs a Job or its subnets.
"""

from contextlib import suppress
from dataclasses import dataclass

from wireloom import AlreadyExists, Context, Index, Key, Kind, Requeue
from wireloom.model.objects import Object

from ...kit.objects import annotation
from ..decisions import jobs, names
from ..resources import BGP_PEER, DOMAIN, JOB, NODE, VALUE_LABEL, BgpPeerDiscovery, LabelDiscovery
from ..settings import Settings
from . import discovery_job, peering
from .peering import ReadNodes

# On a result that has finalized its rack. If the rack then is not, someone has asked for a new discovery.
_RECEIPT = f"{DOMAIN}/receipt"


@dataclass(frozen=True)
class Lookups:
    nodes_by_rack: Index[Object]
    peers_by_rack: Index[Object]
    job_pods: Kind


def reconcile(settings: Settings, lookups: Lookups, ctx: Context, key: Key) -> Requeue | None:
    def nodes() -> list[Object]:
        return ctx.list(NODE, index=(lookups.nodes_by_rack, key.name))

    result = ctx.get(BgpPeerDiscovery, key)
    discovery = ctx.get(LabelDiscovery, settings.default_name)
    if not (discovery and discovery.status) or discovery.metadata.deletion_timestamp:
        return None
    if not (value := _value(settings.node_topology_label, key.name, discovery, result, nodes)):
        return None

    routers, is_sound = peering.routers_in(ctx, result, value) if result else ([], True)
    is_peered = False
    if result and routers and ctx.has(BGP_PEER):
        is_whole = is_sound and len(routers) >= settings.bgp_neighbor_count
        rack = peering.Rack(discovery, result, value, routers, is_whole, nodes)
        is_peered = peering.make_peers(settings, lookups.peers_by_rack, ctx, rack)

    was_finalized = value in discovery.racks and discovery.racks[value].finalized
    receipt = result.metadata.annotations.get(_RECEIPT, "") if result else ""
    is_outdated = not was_finalized and receipt.startswith(f"{discovery.metadata.uid}/")
    job = ctx.get(JOB, names.job_name(value))
    if is_outdated and job and annotation(job, jobs.REPLACES) == receipt:
        is_outdated = (jobs.terminal_condition(job) or {}).get("type") != "Complete"
    is_enough = len(routers) >= settings.bgp_neighbor_count and not is_outdated

    finalized = is_enough and (is_peered or was_finalized)
    if value in discovery.racks or result is None or nodes():
        patch = {"discovered_topology_values": {value: {"finalized": finalized}}}
        discovery = ctx.patch_status(discovery, patch)
        if result and finalized and not (was_finalized and receipt.startswith(discovery.metadata.uid)):
            fresh = f"{discovery.metadata.uid}/{discovery.metadata.resource_version}"
            ctx.patch(result, {"metadata": {"annotations": {_RECEIPT: fresh}}})
    if is_enough:
        if result and receipt and not finalized:
            # The new result waits for its peers. Once its Job had gone, the receipt would ask for another.
            ctx.patch(result, {"metadata": {"annotations": {_RECEIPT: None}}})
        return None
    attempt = (
        discovery_job.follow(settings, lookups.job_pods, ctx, discovery, value, job, receipt) if job else 1
    )
    if not isinstance(attempt, int):
        return attempt
    if nodes():
        with suppress(AlreadyExists):
            ctx.create(jobs.job_for(settings, value, attempt=attempt, replaces=receipt), owner=discovery)
        if names.job_name(value) != names.JOB_PREFIX + value:
            message = (
                f"Rack {value} gives no valid name, so its Job is {names.job_name(value)} "
                f"and its BgpPeerDiscovery {key.name}"
            )
            ctx.event(discovery, "NameAdjusted", message)
    return None


def _value(
    label: str, name: str, discovery: LabelDiscovery, result: BgpPeerDiscovery | None, nodes: ReadNodes
) -> str | None:
    """The rack's label value. The key's name differs from it if the value is no valid object name."""
    if name in discovery.racks:
        return name
    if known := [value for value in discovery.racks if value and names.result_name(value) == name]:
        return known[0]
    if found := nodes():
        return str(found[0]["metadata"]["labels"][label])
    if result:
        labelled = result.metadata.labels.get(VALUE_LABEL, "")
        return labelled if names.result_name(labelled) == name else name
    return None
