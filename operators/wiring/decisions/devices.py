"""Which devices one host should have, given its Ports."""

import ipaddress
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ..resources import PortSpec, Probe
from . import names


class Route(NamedTuple):
    """The way to another host, which all tunnels to that host on one UDP port share."""

    udp_port: int
    peer: str
    tag: bytes  # of this host's probes
    far_tag: bytes  # of the far host's, which this host returns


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


def route_of(udp_port: int, peer: str, probe: Probe) -> Route:
    tags = names.probe_tag(probe.near, probe.far), names.probe_tag(probe.far, probe.near)
    return Route(udp_port, str(ipaddress.ip_address(peer)), *tags)
