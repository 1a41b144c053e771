"""Which devices one host should have, given its Ports."""

import ipaddress
from collections.abc import Iterable, Mapping

from ..resources import PortSpec
from . import names

_VXLAN_OVERHEAD = {4: 50, 6: 70}


def wanted_veths(specs: Iterable[PortSpec]) -> dict[str, PortSpec]:
    """Each veth's spec, by name. Where a Node and a Link both want an interface, the Link's wins."""
    nodes_first = sorted((one for one in specs if one.built), key=lambda one: one.holder.kind == "Link")
    return {names.veth(spec): spec for spec in nodes_first}


def devices_of(veths: Mapping[str, PortSpec]) -> set[str]:
    return {*veths, *(names.tunnel(spec) for spec in veths.values() if spec.vni and spec.peer)}


def frozen(specs: Iterable[PortSpec], invalid_ports: Iterable[str]) -> set[str]:
    """The devices to leave as they are: those of invalid Ports, and the veths that are joined to those."""
    own = {device for name in invalid_ports for device in names.devices_of_port(name)}
    return own | {names.veth(spec) for spec in specs if spec.built and not spec.vni and spec.peer in own}


def neighbour(spec: PortSpec, veths: Mapping[str, PortSpec]) -> str:
    """The far end's veth, if that is on this host and wants the same wire."""
    far = None if spec.vni else veths.get(spec.peer)
    return spec.peer if far and (far.peer, far.holder) == (names.veth(spec), spec.holder) else ""


def mtu_error(spec: PortSpec, *, address: str, underlay: str, underlay_mtu: int) -> str:
    most = underlay_mtu - _VXLAN_OVERHEAD[ipaddress.ip_address(address).version]
    if not spec.vni or spec.mtu <= most:
        return ""
    return f"an MTU of {spec.mtu} is above the {most} that fit a tunnel over {underlay} (MTU {underlay_mtu})"
