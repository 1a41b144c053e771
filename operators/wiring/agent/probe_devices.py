"""The VXLAN devices that carry probes, one for each UDP port, and return those of other hosts.

The kernel returns a probe by itself, so a host answers while its agent restarts. It returns only those
that bear the tag of one of its routes, so another host with the same address proves nothing.
"""

import errno
from collections.abc import Mapping, Set

from ...apis.nephio import LARGEST_MTU
from ..decisions import names
from ..decisions.devices import Route
from .kernel import Device, Kernel, Tunnel, os_errors

PROBE_VNI = 0  # No pool includes it.


class ProbeDevices:
    """Keeps the host's probe devices as its routes need them."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._devices: dict[str, Device] = {}
        self._checked: dict[str, tuple[Tunnel, set[Route]]] = {}  # what each is known to serve

    def adopt(self, devices: Mapping[str, Device]) -> None:
        """Takes what the kernel has now in place of what was known."""
        self._devices = {name: one for name, one in devices.items() if name.startswith(names.PROBE)}
        self._checked = {}

    def build(self, routes: Set[Route], address: str) -> dict[int, str]:
        """Returns why a UDP port cannot be probed, for each that cannot."""
        ports, errors = {route.udp_port for route in routes}, {}
        for name in self._devices.keys() - set(map(names.probe_device, ports)):
            self._remove(name)
        for port in ports:
            try:
                with os_errors():
                    tunnel = Tunnel(PROBE_VNI, port, address, None)
                    self._put(tunnel, {route for route in routes if route.udp_port == port})
            except OSError as error:
                name = names.probe_device(port)
                self._remove(name)
                taken = f"another device has VNI {PROBE_VNI} on UDP port {port}, or the name {name}"
                errors[port] = (
                    taken if error.errno == errno.EEXIST else f"the kernel answered: {error.strerror}"
                )
        return errors

    def _put(self, tunnel: Tunnel, routes: set[Route]) -> None:
        name = names.probe_device(tunnel.udp_port)
        if self._checked.get(name) == (tunnel, routes):
            return
        far_tags = {route.far_tag for route in routes}
        peers = {names.probe_mac(tag): one.peer for one in sorted(routes) for tag in (one.tag, one.far_tag)}
        device = self._devices.get(name)
        if not (
            device
            and (device.tunnel, device.is_up, device.mtu) == (tunnel, True, LARGEST_MTU)
            and self._kernel.redirects_of(device) == [device.index] * len(far_tags)
            and self._kernel.peers_of(device) == peers
        ):
            self._remove(name)
            device = self._devices[name] = self._kernel.add_tunnel(name, tunnel, mtu=LARGEST_MTU)
            self._kernel.shut_out_ip(device)
            for tag in far_tags:
                self._kernel.add_reflector(device, tag)
            for mac, peer in peers.items():
                self._kernel.add_peer(device, mac, peer)
            self._kernel.set_up(device, True)
        self._checked[name] = tunnel, routes

    def _remove(self, name: str) -> None:
        self._checked.pop(name, None)
        if (device := self._devices.pop(name, None)) and device.is_ours:
            self._kernel.remove(device)
