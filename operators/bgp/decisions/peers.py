"""From what was discovered to BGPPeers."""

from wireloom.model.objects import Object

from ...kit.manifests import Manifest, manifest
from ..resources import CALICO, VALUE_LABEL, labels_for
from ..settings import Settings
from . import names
from .addresses import Address, host_of

_COMPONENT = "BgpPeer"
_FROM_THE_LINK = {"sourceAddress": "None"}  # The kernel then picks the Node's address that faces the router.


def peer_for(settings: Settings, value: str, address: Address, *, from_the_link: bool) -> Manifest:
    spec = {"peerIP": str(address), "asNumber": settings.bgp_remote_as} | _selecting(settings, value)
    if settings.bgp_filters:
        spec["filters"] = settings.bgp_filters.split(",")
    if from_the_link:
        spec |= _FROM_THE_LINK
    name, metadata = names.peer_name(value, str(address)), {"labels": labels_for(_COMPONENT, value)}
    return manifest(CALICO, "BGPPeer", name, metadata=metadata, spec=spec)


def repairs(
    settings: Settings, value: str, address: Address, peer: Object, *, from_the_link: bool, reselect: bool
) -> Object:
    """A patch for an existing peer's spec. A value is replaced only by one that was given or discovered."""
    spec = peer.get("spec", {})
    if spec.get("peerSelector") or spec.get("localWorkloadSelector"):
        return {}  # Someone has made it another kind of peer, for which Calico refuses a peerIP.
    patch: Object = {"asNumber": settings.bgp_remote_as}
    if host_of(peer) != address:
        patch["peerIP"] = str(address)
    if settings.bgp_filters is not None:
        patch["filters"] = settings.bgp_filters.split(",") if settings.bgp_filters else None
    if reselect and not spec.get("node"):  # Calico refuses a selector beside `node`.
        patch |= _selecting(settings, value)
    if from_the_link and not has_source_address(peer):
        patch |= _FROM_THE_LINK
    return patch


def has_source_address(peer: Object) -> bool:
    return bool(peer.get("spec", {}).get("sourceAddress"))


def breaks_bird(peer: Object) -> bool:
    """BIRD refuses a whole config that has an IPv6 link-local neighbour with no interface."""
    address = host_of(peer)
    return address is not None and address.version == 6 and address.is_link_local


def is_ours(peer: Object) -> bool:
    labels: dict[str, str] = peer["metadata"].get("labels", {})
    return labels_for(_COMPONENT).items() <= labels.items()


def rack_of(peer: Object) -> str | None:
    """The name of its rack's BgpPeerDiscovery. cni-nanny's peers have the rack only in their names."""
    if not is_ours(peer):
        return None
    in_name = peer["metadata"]["name"].removeprefix("bgp-peer-").rpartition("-")[0]
    return names.result_name(peer["metadata"]["labels"].get(VALUE_LABEL) or in_name)


def _selecting(settings: Settings, value: str) -> Object:
    return {"nodeSelector": f'{settings.node_topology_label} == "{value}"'}
