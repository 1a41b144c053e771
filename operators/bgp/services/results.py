"""Storing what a Job has found, and the least that it needs for that."""

from collections.abc import Sequence
from contextlib import suppress
from ipaddress import IPv4Address

from wireloom import AlreadyExists, Client, Metadata

from ...kit import manifests
from ..decisions.names import result_name
from ..resources import BgpPeerDiscovery, BgpPeerDiscoverySpec, labels_for

_GROUP = "bgp.cninanny.sap.cc"


def store(client: Client, namespace: str, value: str, routers: Sequence[IPv4Address]) -> None:
    metadata = Metadata(
        name=result_name(value), namespace=namespace, labels=labels_for("BgpPeerDiscovery", value)
    )
    result = BgpPeerDiscovery(metadata=metadata, spec=BgpPeerDiscoverySpec())
    with suppress(AlreadyExists):
        client.create(result)
    client.patch_status(result, {"discovered_peers": list(map(str, routers))})


def account(name: str, namespace: str) -> list[manifests.Manifest]:
    rules = [
        manifests.allow(_GROUP, ["get", "create"], "bgppeerdiscoveries"),
        manifests.allow(_GROUP, ["patch"], "bgppeerdiscoveries/status"),
    ]
    return [manifests.namespace(namespace, privileged=True), *manifests.account(name, namespace, here=rules)]
