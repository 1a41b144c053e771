"""Which discovered addresses can be peers, and whether the routers share a subnet."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import TypeAlias

from wireloom.model.objects import Object

from ...kit.objects import annotation

Address: TypeAlias = IPv4Address | IPv6Address
Subnet: TypeAlias = IPv4Network | IPv6Network

# Python's own tests, such as is_reserved, miss these, or catch them only in some releases.
_NO_ROUTER_HAS = (
    ip_network("0.0.0.0/8"),
    ip_network("192.0.0.8/32"),  # The sender of ICMP from a router that has no IPv4 address (RFC 7600).
    ip_network("::ffff:0:0/96"),
)
_USUAL_PREFIX = {4: 24, 6: 64}


@dataclass(frozen=True)
class Classified:
    routers: list[Address]
    link_local: list[Address]
    invalid: list[str]


def classify(discovered: Iterable[str]) -> Classified:
    routers, link_local, invalid = set[Address](), set[Address](), []
    for text in discovered:
        try:
            address = ip_address(text)
        except ValueError:
            invalid.append(text)
            continue
        if any(address in block for block in _NO_ROUTER_HAS):
            invalid.append(text)
        elif address.is_link_local:
            link_local.add(address)
        elif address.is_multicast or address.is_loopback or address.is_reserved or "%" in text:
            invalid.append(text)
        else:
            routers.add(address)
    return Classified(in_order(routers), in_order(link_local), invalid)


def in_order(addresses: Iterable[Address]) -> list[Address]:
    return sorted(addresses, key=lambda one: (one.version, int(one), str(one)))


def host_of(peer: Object) -> Address | None:
    """The address in a BGPPeer's peerIP, which may also have a port: `192.0.2.1:1790` or `[::1]:1790`."""
    text = peer.get("spec", {}).get("peerIP", "")
    for candidate in text, text.rpartition(":")[0].strip("[]"):
        with suppress(ValueError):
            return ip_address(candidate)
    return None


def node_subnets(nodes: Iterable[Object], version: int) -> set[Subnet]:
    """The subnets of the addresses from which Calico peers by default. calico-node publishes them."""
    subnets = set()
    for node in nodes:
        with suppress(ValueError):
            subnets.add(ip_network(annotation(node, f"projectcalico.org/IPv{version}Address"), strict=False))
    return subnets


def share_a_subnet(routers: Sequence[Address], links: Sequence[Subnet]) -> bool:
    """Whether all the routers are in one subnet. If no Node's link is known, a /24 or /64 is assumed."""
    usual = ip_network(f"{routers[0]}/{_USUAL_PREFIX[routers[0].version]}", strict=False)
    return all(router in link for link in links or [usual] for router in routers)
