"""Making, repairing and pruning one rack's BGPPeers.

To force a new discovery, users delete the peers and then the result. In between we put the peers back, so
those are marked: if the next result does not have one, it goes, as the user meant it to.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from wireloom import AlreadyExists, ApiError, Context, Index
from wireloom.model.objects import Object

from ..decisions import addresses, names, peers
from ..decisions.addresses import Address
from ..resources import BGP_PEER, DOMAIN, BgpPeerDiscovery, LabelDiscovery
from ..settings import Settings

_PEERED = f"{DOMAIN}/peered"  # on a result: the addresses that have had their peers
_RESTORED = f"{DOMAIN}/restored-from"  # on a peer: the UID of the result
# On a result: the routers that have been compared with the Nodes' subnets, and need no sourceAddress.
_COMPARED = f"{DOMAIN}/compared-ipv{{version}}"

ReadNodes = Callable[[], list[Object]]


@dataclass(frozen=True)
class Rack:
    discovery: LabelDiscovery
    result: BgpPeerDiscovery
    value: str
    routers: list[Address]
    is_whole: bool  # The result is complete, so a router that it lacks is really gone.
    nodes: ReadNodes


def routers_in(ctx: Context, result: BgpPeerDiscovery, value: str) -> tuple[list[Address], bool]:
    """The addresses to peer with, and whether the result is free of addresses that no router can have."""
    found = addresses.classify(result.status.discovered_peers if result.status else ())
    # BIRD accepts an IPv4 link-local neighbour, so a peer that has one may carry a working session.
    kept = [one for one in found.link_local if one.version == 4 and _peer_of(ctx, value, one)]
    if left_out := ", ".join(str(one) for one in found.link_local if one not in kept):
        message = f"Left out the link-local {left_out:.500}: a BGPPeer cannot name an interface"
        ctx.event(result, "InvalidPeerAddress", message, warning=True)
    if found.invalid:
        message = f"No router has the address {str(found.invalid)[1:-1]:.500}"
        ctx.event(result, "InvalidPeerAddress", message, warning=True)
    return addresses.in_order(found.routers + kept), not found.invalid


def make_peers(settings: Settings, by_rack: Index[Object], ctx: Context, rack: Rack) -> bool:
    """Returns whether each router has a peer. Without --bgp-remote-as, none is made, changed or pruned."""
    if settings.bgp_remote_as is None:
        return all(_peer_of(ctx, rack.value, router) for router in rack.routers)
    for version in 4, 6:
        routers = [router for router in rack.routers if router.version == version]
        from_the_link = _needing_the_links_address(ctx, rack, routers)
        for router in routers:
            try:
                _make_peer(settings, ctx, rack, router, from_the_link=router in from_the_link)
            except ApiError as error:
                ctx.event(rack.result, "PeerRefused", str(error), warning=True)
                raise
    ctx.patch(rack.result, {"metadata": {"annotations": {_PEERED: _listed(rack.routers)}}})
    if rack.is_whole:
        wanted = {names.peer_name(rack.value, str(router)) for router in rack.routers}
        for peer in ctx.list(BGP_PEER, index=(by_rack, rack.result.metadata.name)):
            if peer["metadata"]["name"] not in wanted and (
                settings.bgp_prune_peers or _outlives_its_result(peer, rack)
            ):
                ctx.delete(peer)
    return True


def _needing_the_links_address(ctx: Context, rack: Rack, routers: list[Address]) -> list[Address]:
    """Of one IP version's routers, those that a Node must call from its address on that router's link."""
    if len(routers) < 2:
        return []
    version, present = routers[0].version, {one: _peer_of(ctx, rack.value, one) for one in routers}
    compared = _COMPARED.format(version=version)
    if all(present.values()) and (
        rack.result.metadata.annotations.get(compared) == _listed(routers)
        or all(peer and peers.has_source_address(peer) for peer in present.values())
    ):
        return []  # The Nodes are not read again, since each one's heartbeat wakes the rack.

    subnets = addresses.node_subnets(rack.nodes(), version)
    links = [subnet for subnet in subnets if any(router in subnet for router in routers)]
    if addresses.share_a_subnet(routers, links):
        needing = []
    elif subnets and not links:
        # The Nodes peer from loopback addresses, which the routers of existing sessions may expect.
        needing = [router for router, peer in present.items() if peer is None]
    else:
        needing = routers
    if subnets and not needing:
        ctx.patch(rack.result, {"metadata": {"annotations": {compared: _listed(routers)}}})
    return needing


def _make_peer(settings: Settings, ctx: Context, rack: Rack, router: Address, *, from_the_link: bool) -> None:
    if present := _peer_of(ctx, rack.value, router):
        if peers.is_ours(present):
            reselect = _label_is_certain(settings, rack.discovery)
            spec = peers.repairs(
                settings, rack.value, router, present, from_the_link=from_the_link, reselect=reselect
            )
            patch: Object = {"spec": spec}
            if _outlives_its_result(present, rack):
                patch["metadata"] = {"annotations": {_RESTORED: None}}
            ctx.patch(present, patch)
        return
    wanted = peers.peer_for(settings, rack.value, router, from_the_link=from_the_link)
    if str(router) in rack.result.metadata.annotations.get(_PEERED, "").split(","):
        wanted["metadata"]["annotations"] = {_RESTORED: rack.result.metadata.uid}
    with suppress(AlreadyExists):
        ctx.create(wanted)


def _label_is_certain(settings: Settings, discovery: LabelDiscovery) -> bool:
    """A default label, or a new label with an old value, could make a working peer select no Node."""
    label = settings.node_topology_label
    return "node_topology_label" in settings.model_fields_set and (
        discovery.spec is None or discovery.spec.topology_label == label
    )


def _peer_of(ctx: Context, value: str, router: Address) -> Object | None:
    return ctx.get(BGP_PEER, names.peer_name(value, str(router))) if ctx.has(BGP_PEER) else None


def _listed(routers: list[Address]) -> str:
    return ",".join(map(str, routers))


def _outlives_its_result(peer: Object, rack: Rack) -> bool:
    return peer["metadata"].get("annotations", {}).get(_RESTORED) not in (None, rack.result.metadata.uid)
