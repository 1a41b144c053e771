"""The fleet's wires, as the home cluster's Links show them."""

from dataclasses import dataclass

from wireloom import Client, Condition

from ..records import VniClaim
from ..resources import WIRED, EndStatus, Link


@dataclass(frozen=True)
class Side:
    """Where it is, is known only with our CRD for Links."""

    topology: str
    node: str
    interface: str
    cluster: str
    host: str
    device: str
    tunnel: str


@dataclass(frozen=True)
class Wire:
    namespace: str
    name: str
    vni: int | None
    wired: bool
    message: str
    ends: list[Side]


def wires(client: Client, topologies: list[str]) -> list[Wire]:
    """Those with an end in one of the topologies or, with none given, all."""
    vnis = {claim.spec.holder.uid: claim.spec.vni for claim in client.list(VniClaim)}
    return [
        _wire(link, vnis.get(link.metadata.uid))
        for link in client.list(Link)
        if not topologies or any(end.topology in topologies for end in link.spec.endpoints)
    ]


def _wire(link: Link, vni: int | None) -> Wire:
    wired = Condition.of(link, WIRED)
    is_current = wired.observed_generation == link.metadata.generation
    places = (is_current and link.status.ends) or [EndStatus(), EndStatus()]
    ends = [
        Side(end.topology, end.node_name, end.interface_name, at.cluster, at.host, at.device, at.tunnel)
        for end, at in zip(link.spec.endpoints, places, strict=True)
    ]
    message = wired.message if is_current else "The operator has not seen it yet"
    return Wire(
        link.metadata.namespace, link.metadata.name, vni, is_current and bool(wired.status), message, ends
    )
