"""The host's network devices, through netlink."""

import errno
import ipaddress
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pyroute2 import IPRoute, NetlinkError

from ..decisions import names
from .netns import entered, opened, set_up_interface

# The device group that marks ours. Unlike an alias, it is set in the step that makes the device.
GROUP = 0x776C6F6F
PROBE_ETHERTYPE = 0x88B5  # IEEE 802's for local experiments

_INGRESS = 0xFFFF0000
_ETH_P_ALL = 3
_IFF_UP = 1
_RTMGRP_LINK, _RTMGRP_TC = 1, 8


class Tunnel(NamedTuple):
    vni: int
    udp_port: int
    local: str
    remote: str | None  # None if each MAC address has its own


@dataclass
class Device:
    name: str
    index: int
    is_ours: bool
    is_up: bool
    mtu: int
    alias: str
    peer_index: int | None
    tunnel: Tunnel | None


@contextmanager
def os_errors() -> Iterator[None]:
    try:
        yield
    except NetlinkError as error:
        raise OSError(error.code, os.strerror(error.code)) from None


class Kernel:
    """The netlink calls that the agent makes. They raise NetlinkError, which `os_errors` converts."""

    def __init__(self) -> None:
        self._netlink = IPRoute()
        self._notifications = socket.socket(
            socket.AF_NETLINK, socket.SOCK_RAW | socket.SOCK_NONBLOCK, socket.NETLINK_ROUTE
        )
        self._notifications.bind((0, _RTMGRP_LINK | _RTMGRP_TC))
        self.boot_id = Path("/proc/sys/kernel/random/boot_id").read_text().strip()

    def has_changed(self) -> bool:
        """Whether anybody has touched a device or a filter since this was last asked."""
        changed = False
        while True:
            try:
                self._notifications.recv(1)
            except BlockingIOError:
                return changed
            except OSError as error:
                if error.errno != errno.ENOBUFS:
                    raise
            changed = True

    def devices(self) -> dict[str, Device]:
        return {device.name: device for device in map(_device, self._netlink.get_links())}

    def addresses(self) -> list[tuple[int, str]]:
        """Each global address, after the index of its device. IPv4 comes first."""
        found = sorted(
            (one for one in self._netlink.get_addr() if one["scope"] == 0), key=lambda one: one["family"]
        )
        return [(one["index"], one.get("IFA_LOCAL") or one.get("IFA_ADDRESS")) for one in found]

    def add_veth(self, name: str, inner_name: str, namespace: str | None) -> Device:
        """Creates both sides down, in one call, so that a name which is taken leaves nothing behind."""
        with opened(namespace) as inside:
            peer = {"ifname": inner_name, "net_ns_fd": inside}
            self._netlink.link("add", ifname=name, kind="veth", group=GROUP, peer=peer)
        return self._added(name)

    def tune_veth(self, veth: Device, namespace: str | None, *, mtu: int, mac: str, alias: str) -> None:
        """The alias comes last, and so shows that the rest has been done."""
        with entered(namespace):
            set_up_interface(veth.peer_index or 0, mtu=mtu, mac=mac)
        self._netlink.link("set", index=veth.index, mtu=mtu, ifalias=alias)
        veth.mtu, veth.alias = mtu, alias

    def add_tunnel(self, name: str, tunnel: Tunnel, *, mtu: int) -> Device:
        six = "6" if ipaddress.ip_address(tunnel.local).version == 6 else ""
        options = {"id": tunnel.vni, "port": tunnel.udp_port, "learning": 0}
        ends = {f"local{six}": tunnel.local, f"group{six}": tunnel.remote}
        vxlan = {f"vxlan_{option}": value for option, value in (options | ends).items() if value is not None}
        self._netlink.link("add", ifname=name, kind="vxlan", group=GROUP, mtu=mtu, **vxlan)
        return self._added(name)

    def remove(self, device: Device) -> None:
        with _unless(errno.ENODEV):  # A veth goes with its Pod.
            self._netlink.link("del", index=device.index)

    def set_up(self, device: Device, up: bool) -> None:
        if device.is_up != up:
            self._netlink.link("set", index=device.index, state="up" if up else "down")
            device.is_up = up

    def set_mtu(self, device: Device, mtu: int) -> None:
        if device.mtu != mtu:
            self._netlink.link("set", index=device.index, mtu=mtu)
            device.mtu = mtu

    def redirects_of(self, device: Device) -> list[int]:
        """The index of the device that each of its filters sends frames to."""
        path = ("TCA_OPTIONS", "TCA_U32_ACT", "TCA_ACT_PRIO_1", "TCA_ACT_OPTIONS", "TCA_MIRRED_PARMS")
        found = (
            one.get_nested(*path) for one in self._netlink.get_filters(index=device.index, parent=_INGRESS)
        )
        return [int(parameters["ifindex"]) for parameters in found if parameters]

    def remove_redirect(self, source: Device) -> None:
        with _unless(errno.ENOENT, errno.EINVAL):
            self._netlink.tc("del", "ingress", source.index, _INGRESS)

    def add_redirect(self, source: Device, sink: Device) -> None:
        """Sends every frame of `source` to `sink`, also those that a bridge would keep, such as LLDP's."""
        self._add_filter(source, sink, _ETH_P_ALL, "0x0/0x0+0")

    def add_reflector(self, device: Device, tag: bytes) -> None:
        """Sends the probes that begin with `tag` out again, to the peer that their MAC address has."""
        self._add_filter(device, device, PROBE_ETHERTYPE, f"0x{tag.hex()}/0xffffffff+0")

    def peers_of(self, tunnel: Device) -> dict[bytes, str]:
        """Where it sends the frames for each MAC address."""
        entries = self._netlink.fdb("dump", ifindex=tunnel.index)
        return {bytes.fromhex(one.get("NDA_LLADDR").replace(":", "")): one.get("NDA_DST") for one in entries}

    def add_peer(self, tunnel: Device, mac: bytes, address: str) -> None:
        self._netlink.fdb("add", ifindex=tunnel.index, lladdr=mac.hex(":"), dst=address)

    def shut_out_ip(self, device: Device) -> None:
        """Keeps what strangers send to the device from the host: with no address, it fails this check."""
        Path("/proc/sys/net/ipv4/conf", device.name, "rp_filter").write_text("1")

    def _add_filter(self, source: Device, sink: Device, protocol: int, key: str) -> None:
        action = {"kind": "mirred", "direction": "egress", "action": "redirect", "ifindex": sink.index}
        match = {"protocol": protocol, "keys": [key], "target": 0x10001}
        with _unless(errno.EEXIST):
            self._netlink.tc("add", "ingress", source.index, _INGRESS)
        self._netlink.tc("add-filter", "u32", source.index, parent=_INGRESS, prio=1, action=action, **match)

    def _added(self, name: str) -> Device:
        with suppress(FileNotFoundError):  # With IPv6, the host's neighbour discovery would go down the wire.
            Path("/proc/sys/net/ipv6/conf", name, "disable_ipv6").write_text("1")
        return _device(self._netlink.link("get", ifname=name)[0])


def _device(message: Any) -> Device:
    name = message.get("IFLA_IFNAME")
    is_ours = message.get("IFLA_GROUP") == GROUP and name.startswith((names.VETH, names.TUNNEL, names.PROBE))
    tunnel = None
    if is_ours and message.get_nested("IFLA_LINKINFO", "IFLA_INFO_KIND") == "vxlan":
        data = message.get_nested("IFLA_LINKINFO", "IFLA_INFO_DATA")
        local, remote = (
            data.get(f"IFLA_VXLAN_{end}") or data.get(f"IFLA_VXLAN_{end}6") for end in ("LOCAL", "GROUP")
        )
        tunnel = Tunnel(data.get("IFLA_VXLAN_ID"), data.get("IFLA_VXLAN_PORT"), local, remote)
    return Device(
        name=name,
        index=message["index"],
        is_ours=is_ours,
        is_up=bool(message["flags"] & _IFF_UP),
        mtu=message.get("IFLA_MTU"),
        alias=message.get("IFLA_IFALIAS") or "",
        peer_index=message.get("IFLA_LINK"),
        tunnel=tunnel,
    )


@contextmanager
def _unless(*codes: int) -> Iterator[None]:
    try:
        yield
    except NetlinkError as error:
        if error.code not in codes:
            raise
