"""Making, repairing and pruning one rack's BGPPeers.

To force a new discovery, users delete the peers and then the result. In between we put the peers back, so
those are marked: if the next result does not have one, it goes, as the user meant it to.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from wireloom import AlreadyExists, ApiError, Context, Index

from ..decisions import names, peers
from ..resources import BGP_PEER, DOMAIN, BgpPeerDiscovery, LabelDiscovery
from ..settings import Settings

_PEERED = f"{DOMAIN}/peered"  # on a result: the addresses that have had their peers
_RESTORED = f"{DOMAIN}/restored-from"  # on a peer: the UID of the result


@dataclass(frozen=True)
class Rack:
    discovery: LabelDiscovery
    result: BgpPeerDiscovery
    value: str
    addresses: list[str]
    is_whole: bool  # so what it lacks is really gone


def make_peers(settings: Settings, by_rack: Index[dict[str, Any]], ctx: Context, rack: Rack) -> None:
    for address in rack.addresses:
        try:
            _make_peer(settings, ctx, rack, address)
        except ApiError as error:
            ctx.event(rack.result, "PeerRefused", str(error), warning=True)
            raise
    ctx.patch(rack.result, {"metadata": {"annotations": {_PEERED: ",".join(rack.addresses)}}})
    if rack.is_whole:
        wanted = {names.peer_name(rack.value, address) for address in rack.addresses}
        for peer in ctx.list(BGP_PEER, index=(by_rack, rack.result.metadata.name)):
            if peer["metadata"]["name"] not in wanted and (
                settings.bgp_prune_peers or _outlives_its_result(peer, rack)
            ):
                ctx.delete(peer)


def _make_peer(settings: Settings, ctx: Context, rack: Rack, address: str) -> None:
    wanted = peers.peer_for(settings, rack.value, address)
    if present := ctx.get(BGP_PEER, wanted["metadata"]["name"]):
        if peers.is_ours(present):
            ctx.patch(present, _repair(settings, rack, present, wanted))
        return
    if address in rack.result.metadata.annotations.get(_PEERED, "").split(","):
        wanted["metadata"]["annotations"] = {_RESTORED: rack.result.metadata.uid}
    with suppress(AlreadyExists):
        ctx.create(wanted)


def _repair(
    settings: Settings, rack: Rack, present: dict[str, Any], wanted: dict[str, Any]
) -> dict[str, Any]:
    patch: dict[str, Any] = {"spec": {"filters": None, **wanted["spec"]}}
    if rack.discovery.spec and rack.discovery.spec.topology_label != settings.node_topology_label:
        del patch["spec"]["nodeSelector"]  # the new label with an old value could select no Node
    if _outlives_its_result(present, rack):
        patch["metadata"] = {"annotations": {_RESTORED: None}}
    return patch


def _outlives_its_result(peer: dict[str, Any], rack: Rack) -> bool:
    return peer["metadata"].get("annotations", {}).get(_RESTORED) not in (None, rack.result.metadata.uid)
