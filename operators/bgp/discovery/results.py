"""Storing the routers that a Job has found, as its rack's BgpPeerDiscovery."""

from collections.abc import Sequence
from contextlib import suppress
from ipaddress import IPv4Address

from wireloom import AlreadyExists, Client, Metadata

from ..decisions.names import result_name
from ..resources import BgpPeerDiscovery, BgpPeerDiscoverySpec, labels_for


def store(client: Client, namespace: str, value: str, routers: Sequence[IPv4Address]) -> None:
    metadata = Metadata(
        name=result_name(value), namespace=namespace, labels=labels_for("BgpPeerDiscovery", value)
    )
    result = BgpPeerDiscovery(metadata=metadata, spec=BgpPeerDiscoverySpec())
    with suppress(AlreadyExists):
        client.create(result)
    client.patch_status(result, {"discovered_peers": list(map(str, routers))})
