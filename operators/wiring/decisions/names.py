"""The names of Ports and devices."""

import json

from ...apis.nephio import Interface
from ...kit.names import digest

VETH, TUNNEL, PROBE = "wire-", "wtun-", "probe-"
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


def probe_device(udp_port: int) -> str:
    return f"{PROBE}{udp_port}"


def probe_tag(sender: str, reflector: str) -> bytes:
    """The four bytes that begin the probes from one host to another."""
    return bytes.fromhex(digest(json.dumps([sender, reflector]), 8))


def probe_mac(tag: bytes) -> bytes:
    return b"\x02\x00" + tag


def devices_of_port(name: str) -> tuple[str, str]:
    """The veth and the tunnel of a Port's interface, from the Port's name alone."""
    shared = name.partition("-")[2][:_DEVICE_HASH]
    return VETH + shared, TUNNEL + shared


def host_label(host: str) -> str:
    return host if len(host) <= _LONGEST_LABEL else digest(host, 32)


def _hash(interface: Interface, length: int) -> str:
    parts = [interface.topology, interface.node_name, interface.interface_name]
    return digest(json.dumps(parts), length)
