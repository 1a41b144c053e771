"""The names of Ports and devices."""

import json

from ...apis.nephio import Interface
from ...kit.names import digest

VETH, TUNNEL = "wire-", "wtun-"
_LONGEST_LABEL = 63
_DEVICE_HASH = 10


def end_port(interface: Interface) -> str:
    return f"end-{_hash(interface, 20)}"


def node_port(interface: Interface) -> str:
    return f"port-{_hash(interface, 20)}"


def veth(interface: Interface) -> str:
    """The name has fifteen characters, which is all that Linux allows."""
    return VETH + _hash(interface, _DEVICE_HASH)


def tunnel(interface: Interface) -> str:
    return TUNNEL + _hash(interface, _DEVICE_HASH)


def devices_of_port(name: str) -> tuple[str, str]:
    """The veth and the tunnel of a Port's interface, from the Port's name alone."""
    shared = name.partition("-")[2][:_DEVICE_HASH]
    return VETH + shared, TUNNEL + shared


def host_label(host: str) -> str:
    return host if len(host) <= _LONGEST_LABEL else digest(host, 32)


def _hash(interface: Interface, length: int) -> str:
    parts = [interface.topology, interface.node_name, interface.interface_name]
    return digest(json.dumps(parts), length)
