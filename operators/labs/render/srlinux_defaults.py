"""What containerlab adds to SR Linux's factory config, in parts that a node accepts or rejects one by one.

Parts load in the order of their names. Servers, ports and ACL entries have containerlab's names and numbers,
since startup configs and tools refer to them.
"""

import re
from collections.abc import Iterator, Mapping

from ...apis.srlinux.defaults import TLS_CERTIFICATE, TLS_KEY

Release = tuple[int, int]
Parts = dict[str, list[str]]

_NEWEST: Release = (99, 0)
_USUAL_MTU = 9500  # A port whose link has this MTU keeps SR Linux's own default.
_PROFILE = "clab-profile"
_TUNING = ("rate-limit 65000", "trace-options [ request response common ]", "unix-socket admin-state enable")


def parts(tag: str, ports: Mapping[str, int | None]) -> dict[str, str]:
    """The CLI text of each part. `ports` has the MTU of each linked interface, such as e1-1."""
    version = re.search(r"(?<![0-9.])([12][0-9])\.([0-9]{1,2})(?![0-9])", tag)
    release = (int(version[1]), int(version[2])) if version else _NEWEST
    found = _services(release)
    for interface, mtu in ports.items():
        found |= _port(release, interface, mtu)
    return {name: "".join(f"{line}\n" for line in lines) for name, lines in sorted(found.items())}


def _port(release: Release, interface: str, mtu: int | None) -> Parts:
    slot, port, *channel = map(int, interface.removeprefix("e").split("-"))
    name = connector = f"interface ethernet-{slot}/{port}"
    lines = _set(connector, "admin-state enable")
    if channel:
        name = f"{connector}/{channel[0]}"
        mode = (
            "num-breakout-ports 4 breakout-port-speed"
            if release >= (22, 11)
            else "num-channels 4 channel-speed"
        )
        lines += _set(connector, f"breakout-mode {mode} 25G") + _set(name, "admin-state enable")
    if mtu in (None, _USUAL_MTU):
        return {interface: lines}
    # The MTU is a part of its own, so that a port comes up even if its MTU is out of the model's range.
    return {interface: lines, f"{interface}-mtu": _set(name, f"mtu {mtu}")}


def _services(release: Release) -> Parts:
    found = {
        "idle-timeout": _set("system aaa authentication", "idle-timeout 7200"),
        "json-rpc": _set(
            "system json-rpc-server", "admin-state enable", "network-instance mgmt http admin-state enable"
        ),
        "lldp": _set("system lldp", "admin-state enable"),
        "snmp": _snmp(release),
        "tls": list(_tls(release)),
    }
    if release >= (24, 3):
        found |= {"acl": _telnet_and_http(), "grpc": _grpc()}
    else:
        found["gnmi"] = _set("system gnmi-server", "admin-state enable", *_TUNING)
    if release == (23, 10):
        found["gnmi"] += _set("system gnmi-server", "unix-socket services [ gnmi gnoi ]")
    if release >= (24, 7):
        found["netconf"] = _netconf()
    if release >= (24, 10):
        found |= {"eda": _eda(), "openconfig": _set("system management openconfig", "admin-state enable")}
    if release >= (25, 3):
        found["ndk"] = _set("system ndk-server", "admin-state enable")
    return found


def _tls(release: Release) -> Iterator[str]:
    """The profile and all that refers to it. If this part is rejected, gRPC keeps the node's own profile."""
    yield from _set(
        f"system tls {'profile' if release >= (26, 3) else 'server-profile'} {_PROFILE}",
        f'key "{TLS_KEY}"',
        f'certificate "{TLS_CERTIFICATE}"',
        "authenticate-client false",
    )
    secured = "admin-state enable", f"tls-profile {_PROFILE}"
    yield from _set("system json-rpc-server network-instance mgmt https", *secured)
    if release >= (24, 3):
        yield from _set("system grpc-server mgmt", f"tls-profile {_PROFILE}")
        yield "delete / system grpc-server mgmt default-tls-profile"
    else:
        yield from _set("system gnmi-server network-instance mgmt", *secured)


def _grpc() -> list[str]:
    services = "gnmi gnoi gnsi gribi p4rt"
    return [
        *_grpc_server("mgmt", services, "default-tls-profile true", *_TUNING),
        *_grpc_server("insecure-mgmt", services, "port 57401", *_TUNING),
        *_accept(57401, ipv4=358, ipv6=368),
    ]


def _eda() -> list[str]:
    """The servers through which Nokia's EDA adopts a node. EDA itself installs the profile of its name."""
    limits = "rate-limit 65535", "session-limit 1024"
    return [
        *_grpc_server("eda-discovery", "gnmi gnsi", "port 50052", "default-tls-profile true", *limits),
        *_grpc_server("eda-mgmt", "gnmi gnoi gnsi", "port 57410", "tls-profile EDA", *limits),
        *_grpc_server("eda-insecure-mgmt", "gnmi gnoi gnsi", "port 57411", *limits),
        *_accept(50052, ipv4=355, ipv6=365),
        *_accept(57410, ipv4=356, ipv6=366),
        *_accept(57411, ipv4=357, ipv6=367),
    ]


def _grpc_server(name: str, services: str, *settings: str) -> list[str]:
    usual = "admin-state enable", "network-instance mgmt", f"services [ {services} ]"
    return _set(f"system grpc-server {name}", *usual, *settings)


def _netconf() -> list[str]:
    ssh = "admin-state enable", "network-instance mgmt", "port 830", "disable-shell true"
    return [
        *_set("system ssh-server mgmt-netconf", *ssh),
        *_set("system netconf-server mgmt", "admin-state enable", "ssh-server mgmt-netconf"),
    ]


def _snmp(release: Release) -> list[str]:
    group = "access-group SNMPv2-RO-Community security-level no-auth-no-priv community-entry RO-Community "
    community = f"{group if release >= (24, 3) else ''}community public"
    return _set("system snmp", community, "network-instance mgmt admin-state enable")


def _telnet_and_http() -> list[str]:
    """The factory config's filter has dropped both since 24.3."""
    return [
        *_accept(23, ipv4=88, ipv6=128, end="source"),
        *_accept(23, ipv4=98, ipv6=138),
        *_accept(80, ipv4=158, ipv6=188),
    ]


def _accept(port: int, *, ipv4: int, ipv6: int, end: str = "destination") -> Iterator[str]:
    """The entries, at these numbers, that let a TCP port through the control plane's filter."""
    for family, entry, protocol in ("ipv4", ipv4, "protocol"), ("ipv6", ipv6, "next-header"):
        yield from _set(
            f"acl acl-filter cpm type {family} entry {entry}",
            f"match {family} {protocol} tcp",
            f"match transport {end}-port operator eq",
            f"match transport {end}-port value {port}",
            "action accept",
        )


def _set(path: str, *settings: str) -> list[str]:
    return [f"set / {path} {setting}" for setting in settings]
