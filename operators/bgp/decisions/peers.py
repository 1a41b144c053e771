"""From what was discovered to BGPPeers."""

from collections.abc import Iterable
from ipaddress import ip_address
from typing import Any

from ...kit.manifests import Manifest, manifest
from ..resources import BGP_PEER, VALUE_LABEL, labels_for
from ..settings import Settings
from . import names

_COMPONENT = "BgpPeer"


def sift(discovered: Iterable[str]) -> tuple[list[str], list[str]]:
    """The addresses that a router can have, in order, and the rest."""
    good, bad = set(), []
    for text in discovered:
        try:
            address = ip_address(text)
        except ValueError:
            bad.append(text)
            continue
        if (
            address.is_unspecified
            or address.is_multicast
            or address.is_loopback
            or address.is_reserved
            or "%" in text
        ):
            bad.append(text)
        else:
            good.add(address)
    return [str(one) for one in sorted(good, key=lambda one: (one.version, one))], bad


def peer_for(settings: Settings, value: str, address: str) -> Manifest:
    spec = {
        "peerIP": address,
        "asNumber": settings.bgp_remote_as,
        "nodeSelector": f'{settings.node_topology_label} == "{value}"',
    }
    if settings.bgp_filters:
        spec["filters"] = settings.bgp_filters.split(",")
    metadata = {"labels": labels_for(_COMPONENT, value)}
    return manifest(
        BGP_PEER.api_version, BGP_PEER.kind, names.peer_name(value, address), metadata=metadata, spec=spec
    )


def is_ours(peer: dict[str, Any]) -> bool:
    labels: dict[str, str] = peer["metadata"].get("labels", {})
    return labels_for(_COMPONENT).items() <= labels.items()


def rack_of(peer: dict[str, Any]) -> str | None:
    """The name of its rack's BgpPeerDiscovery. cni-nanny's peers have the value only in their own."""
    if not is_ours(peer):
        return None
    in_name = peer["metadata"]["name"].removeprefix("bgp-peer-").rpartition("-")[0]
    return names.result_name(peer["metadata"]["labels"].get(VALUE_LABEL) or in_name)
