"""The fleet's wires, as the home cluster's Links show them."""

from wireloom import Client, Condition

from ..apis.nephio import WIRED, EndStatus, Link
from ..kit.drawing import Side, Wire
from ..kit.unreadable import Unreadable, list_all, text_at, value_at
from .resources import VniClaim


def wires(client: Client, topologies: list[str]) -> list[Wire]:
    """The wires with an end in one of the topologies, or all if none is given."""
    vnis = dict(map(_holder_and_vni, list_all(client, VniClaim)))
    found = (_wire(link, vnis.get(link.metadata.uid)) for link in list_all(client, Link))
    return [one for one in found if not topologies or any(end.topology in topologies for end in one.ends)]


def _holder_and_vni(claim: VniClaim | Unreadable) -> tuple[str, int | None]:
    if not isinstance(claim, Unreadable):
        return claim.spec.holder.uid, claim.spec.vni
    vni = value_at(claim.obj, "spec", "vni")
    return text_at(claim.obj, "spec", "holder", "uid"), vni if isinstance(vni, int) else None


def _unreadable_side(end: object) -> Side:
    topology, node, interface = (text_at(end, name) for name in ("topology", "nodeName", "interfaceName"))
    return Side(topology, node, interface)


def _wire(link: Link | Unreadable, vni: int | None) -> Wire:
    if isinstance(link, Unreadable):
        sides = [_unreadable_side(value_at(link.obj, "spec", "endpoints", side)) for side in (0, 1)]
        return Wire(link.metadata.namespace, link.metadata.name, vni, False, link.problem, sides)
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
