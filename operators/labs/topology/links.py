"""From the links as they are written to those that are wired."""

import re
from collections.abc import Mapping, Sequence

from ...apis.nephio import INTERFACE_NAME_ADVICE, is_interface_name, is_unicast
from . import schema
from .findings import Findings
from .model import End, Link, Node

_OUTSIDE = ("host", "mgmt-net", "macvlan")  # what a brief link may name in place of a node
_OTHER_TYPES = (*_OUTSIDE, "vxlan", "vxlan-stitch", "veth-stitch", "dummy", "bridge")
_LEFT_OUT = "is left out: only veth links between two nodes are supported"
_SRLINUX_PORT = re.compile(r"e([0-9]+(?:-[0-9]+){1,2})|ethernet-([0-9]+(?:/[0-9]+){1,2})")


def read_links(written: Sequence[schema.Link], nodes: Mapping[str, Node], findings: Findings) -> list[Link]:
    links, users = [], dict[str, str]()
    for index, link in enumerate(written):
        key = f"topology.links[{index}]"
        outside = [end.node for end in link.endpoints if end.node in _OUTSIDE and end.node not in nodes]
        if link.type in _OTHER_TYPES or outside:
            findings.warn(key, f"this {[*outside, link.type][0]} link {_LEFT_OUT}")
        elif link.type != "veth":
            findings.refuse(f"{key}.type", f"containerlab has no links of type {link.type}")
        elif len(link.endpoints) != 2:
            findings.refuse(f"{key}.endpoints", f"a link has two, and this has {len(link.endpoints)}")
        else:
            ends = []
            for side, endpoint in enumerate(link.endpoints):
                here = f"{key}.endpoints[{side}]"
                try:
                    ends.append(end := _end(endpoint, nodes))
                except ValueError as cause:
                    findings.refuse(here, str(cause))
                    continue
                if users.setdefault(str(end), here) != here:
                    findings.refuse(here, f"port {end} is already used by {users[str(end)]}")
            if len(ends) == 2:
                links.append(Link((min(ends), max(ends)), link.mtu))
    return links


def _end(endpoint: schema.Endpoint, nodes: Mapping[str, Node]) -> End:
    interface, mac = endpoint.interface, endpoint.mac.lower()
    if not (node := nodes.get(endpoint.node)):
        raise ValueError(f"there is no node {endpoint.node}")
    if node.is_srlinux:
        if not (port := _SRLINUX_PORT.fullmatch(interface)):
            raise ValueError(f"{interface} is no port of SR Linux, such as e1-1 or ethernet-1/1")
        interface = f"e{port[1] or port[2].replace('/', '-')}"
    if interface in ("eth0", "lo"):
        raise ValueError(f"{interface} is in use: every Pod has it")
    if not is_interface_name(interface):
        raise ValueError(INTERFACE_NAME_ADVICE)
    if mac and not is_unicast(mac):
        raise ValueError(f"{mac} is not a unicast MAC address")
    return End(node.name, interface, mac)
