"""From the links as they are written to those that are wired."""

from collections.abc import Mapping, Sequence

from ...apis.nephio import INTERFACE_NAME_ADVICE, is_interface_name, is_unicast
from ...kit.names import digest
from . import schema
from .findings import Findings
from .kinds.port_names import interface_of
from .model import End, Link

DUMMY_NODE = "clab-dummy-ends"
_VETH = ("veth", "brief", "veth-stitch")
_OUTSIDE = ("host", "mgmt-net", "macvlan")  # what a brief link may name in place of a node
_OTHER_TYPES = (*_OUTSIDE, "vxlan", "vxlan-stitch", "bridge")
_NO_HOST = "cannot be wired: it ends on the machine that runs containerlab, and a lab here has no one host"

Kinds = Mapping[str, schema.NodeKind | None]  # by node. None stands for a kind that is refused.


def end_dummies(body: schema.Body) -> None:
    """Makes each dummy link a wire to a node that does nothing, which works for every kind of node."""
    for link in body.links:
        if link.type == "dummy" and (near := link.endpoint):
            body.nodes.setdefault(DUMMY_NODE, schema.NodeSettings(kind="dummy"))
            far = schema.Endpoint(node=DUMMY_NODE, interface=digest(f"{near.node}:{near.interface}"))
            link.type, link.endpoints = "veth", [near, far]


def read_links(written: Sequence[schema.Link], kinds: Kinds, findings: Findings) -> list[Link]:
    links, users = [], dict[str, str]()
    for index, link in enumerate(written):
        key = f"topology.links[{index}]"
        outside = [end.node for end in link.endpoints if end.node in _OUTSIDE and end.node not in kinds]
        if link.type in _OTHER_TYPES or outside:
            findings.refuse_if_new(key, f"this {[*outside, link.type][0]} link {_NO_HOST}")
        elif link.type == "dummy":
            findings.refuse_if_new(f"{key}.endpoint", "is missing")
        elif link.type not in _VETH:
            findings.refuse(f"{key}.type", f"containerlab has no links of type {link.type}")
        elif len(link.endpoints) != 2:
            findings.refuse(f"{key}.endpoints", f"a link has two, and this has {len(link.endpoints)}")
        else:
            ends = []
            for side, endpoint in enumerate(link.endpoints):
                here = f"{key}.endpoints[{side}]"
                try:
                    ends.append(end := _end(endpoint, kinds))
                except ValueError as cause:
                    findings.refuse(here, str(cause))
                    continue
                if users.setdefault(str(end), here) != here:
                    findings.refuse(here, f"port {end} is already used by {users[str(end)]}")
            if len(ends) == 2:
                links.append(Link((min(ends), max(ends)), link.mtu))
    return links


def _end(endpoint: schema.Endpoint, kinds: Kinds) -> End:
    if endpoint.node not in kinds:
        raise ValueError(f"there is no node {endpoint.node}")
    if not (kind := kinds[endpoint.node]):
        return End(endpoint.node, endpoint.interface)
    interface, mac = interface_of(kind, endpoint.interface), endpoint.mac.lower()
    if interface in ("eth0", "lo"):
        raise ValueError(f"{interface} is in use: every Pod has it")
    if not is_interface_name(interface):
        raise ValueError(INTERFACE_NAME_ADVICE)
    if mac and not is_unicast(mac):
        raise ValueError(f"{mac} is not a unicast MAC address in the form 02:00:00:00:00:01")
    return End(endpoint.node, interface, mac)
