"""Making the host's devices what its Ports say. It stores nothing: a device's alias says what it is for."""

import errno
import ipaddress
from collections.abc import Iterator, Mapping, Set
from contextlib import contextmanager
from typing import NamedTuple

from ...kit.names import digest
from ..decisions import devices, names
from ..resources import UDP_PORT, PortSpec, State
from .cri import ContainerRuntime, RuntimeUnavailable
from .kernel import Device, Kernel, Tunnel, os_errors
from .probe_devices import ProbeDevices


class PortResult(NamedTuple):
    state: State
    message: str = ""


class _Unbuildable(Exception):
    """An interface or its wire cannot be built now. `result` is what its Port reports."""

    def __init__(self, state: State, message: str) -> None:
        self.result = PortResult(state, message)


@contextmanager
def _explaining(code: int, state: State, message: str) -> Iterator[None]:
    """Has the Port report `message` if the kernel answers with that errno."""
    try:
        with os_errors():
            yield
    except OSError as error:
        if error.errno != code:
            raise
        raise _Unbuildable(state, message) from None


class DeviceBuilder:
    """Creates, tunes and removes the host's veths, tunnels and redirects, in passes over all its Ports.

    `underlay` is the address, or the name of the device, at which this host's tunnels end.
    """

    def __init__(self, kernel: Kernel, runtime: ContainerRuntime, underlay: str) -> None:
        self._kernel = kernel
        self._runtime = runtime
        self._underlay = underlay
        self._devices: dict[str, Device] = {}
        self._redirects: dict[int, int | None] = {}  # by index, as last seen or set
        self._sandboxes: Mapping[str, str] | RuntimeUnavailable = {}
        self._namespaces: dict[str, str | None] = {}  # by sandbox, for one pass
        self._addresses: set[str] = set()
        self.address = ""  # the underlay's, if the host has it
        self.probe_devices = ProbeDevices(kernel)

    def build(
        self, veths: Mapping[str, PortSpec], *, spared: Set[str], thorough: bool
    ) -> dict[str, PortResult]:
        """Makes the devices match `veths`, and returns each one's result. Those in `spared` are left alone.

        Only a `thorough` pass reads the devices from the kernel. Any other trusts what it last knew.
        """
        self._ask_runtime()
        with os_errors():
            if thorough:
                self._read_devices()
            for name in self._devices.keys() - devices.devices_of(veths) - spared:
                self._remove(name)
        results: dict[str, PortResult] = {}
        for name, spec in veths.items():
            with self._noting(results, name, "Refused"):
                self._put_interface(name, spec)
        present = veths.keys() - results.keys()
        for name in present:
            with self._noting(results, name, "Failed"):
                neighbour = devices.neighbour(veths[name], veths)
                sink = self._devices[neighbour] if neighbour in present else self._put_tunnel(veths[name])
                results[name] = self._put_wire(self._devices[name], sink)
        return results

    def interface_id(self, name: str) -> str:
        """Identifies this veth among all that have had its name. It is empty if there is none."""
        if not ((veth := self._devices.get(name)) and veth.is_ours):
            return ""
        # An index is not used twice until the host reboots. The alias adds the sandbox.
        purpose = veth.alias.partition(" mtu=")[0]
        return digest(f"{self._kernel.boot_id} {veth.index} {purpose}")

    @contextmanager
    def _noting(self, results: dict[str, PortResult], name: str, state: State) -> Iterator[None]:
        try:
            with os_errors():
                yield
        except _Unbuildable as unbuildable:
            results[name] = unbuildable.result
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ENODEV):
                results[name] = PortResult("Waiting", "a namespace or device that has just gone")
                return
            results[name] = PortResult(state, f"the kernel answered: {error.strerror}")

    def _read_devices(self) -> None:
        found, addresses = self._kernel.devices(), self._kernel.addresses()
        self.probe_devices.adopt(found)
        self._devices = {name: one for name, one in found.items() if not name.startswith(names.PROBE)}
        self._redirects, self._addresses = {}, {address for _, address in addresses}
        name_of = {device.index: name for name, device in found.items()}
        self.address = next((ip for index, ip in addresses if self._underlay in (ip, name_of.get(index))), "")

    def _ask_runtime(self) -> None:
        self._namespaces.clear()
        try:
            self._sandboxes = self._runtime.sandboxes()
        except RuntimeUnavailable as error:
            self._sandboxes = error

    def _put_interface(self, name: str, spec: PortSpec) -> None:
        try:
            self._put_veth(name, spec)
        except (_Unbuildable, OSError):
            self._remove(name)
            self._remove(names.tunnel(spec))
            raise

    def _put_veth(self, name: str, spec: PortSpec) -> None:
        veth = self._own(name)
        try:
            sandbox = self._sandbox_of(spec)
            if spec.vni and not (self.address or veth):
                raise _Unbuildable("Waiting", f"the host to have the underlay {self._underlay}")
            purpose = f"{spec.title} {sandbox[:12] or 'host'} "
            alias = f"{purpose}mtu={spec.mtu} {spec.mac}".rstrip()
            if veth and (veth.alias, veth.mtu) == (alias, spec.mtu):
                return
            namespace = self._namespace_of(spec, sandbox)
        except RuntimeUnavailable as error:
            if veth and veth.alias:  # a runtime that restarts must not cost its Pods their wires
                return
            raise _Unbuildable("Waiting", str(error)) from None
        with os_errors():
            if not (veth and veth.alias.startswith(purpose)):
                self._remove(name)
                owner = f"Pod {spec.pod}" if spec.pod else "the host"
                taken = f"{owner} already has an interface {spec.interface_name}"
                with _explaining(errno.EEXIST, "Refused", taken):
                    veth = self._note_new(self._kernel.add_veth(name, spec.interface_name, namespace))
            self._kernel.tune_veth(veth, namespace, mtu=spec.mtu, mac=spec.mac, alias=alias)

    def _sandbox_of(self, spec: PortSpec) -> str:
        if not spec.pod:
            return ""
        if isinstance(self._sandboxes, RuntimeUnavailable):
            raise self._sandboxes
        if spec.pod_uid not in self._sandboxes:
            raise _Unbuildable("Waiting", f"Pod {spec.pod} to be running")
        return self._sandboxes[spec.pod_uid]

    def _namespace_of(self, spec: PortSpec, sandbox: str) -> str | None:
        if sandbox and sandbox not in self._namespaces:
            self._namespaces[sandbox] = self._runtime.network_namespace(sandbox)
        if not (namespace := self._namespaces.get(sandbox)) and sandbox:
            raise _Unbuildable("Refused", f"Pod {spec.pod} is on the host's network")
        return namespace

    def _put_tunnel(self, spec: PortSpec) -> Device | None:
        if not (spec.vni and spec.peer):
            return None
        if not self.address:
            raise _Unbuildable("Failed", f"the host has lost the underlay {self._underlay}")
        try:
            local, remote = ipaddress.ip_address(self.address), ipaddress.ip_address(spec.peer)
        except ValueError:  # The address comes from another cluster's agent.
            raise _Unbuildable("Failed", f"the far host's address {spec.peer!r} is none") from None
        if local.version != remote.version or str(remote) in self._addresses:
            raise _Unbuildable("Failed", f"no tunnel can lead from {local} to {remote}")
        name, wanted = names.tunnel(spec), Tunnel(spec.vni, spec.udp_port, str(local), str(remote))
        if (device := self._own(name, "Failed")) and device.tunnel == wanted:
            self._kernel.set_mtu(device, spec.mtu)
            return device
        self._remove(name)
        taken = f"another device has VNI {spec.vni} on UDP port {spec.udp_port}"
        with _explaining(errno.EEXIST, "Failed", taken):
            return self._note_new(self._kernel.add_tunnel(name, wanted, mtu=spec.mtu))

    def _put_wire(self, veth: Device, sink: Device | None) -> PortResult:
        """The veth is up only while it has a redirect, so a Pod never reaches the host through it."""
        if not sink:
            self._kernel.set_up(veth, False)
            self._redirect(veth, None)
            return PortResult("Down")
        if sink.tunnel:
            self._redirect(sink, veth)
            in_use = (
                f"UDP port {sink.tunnel.udp_port} is in use: choose another with the annotation {UDP_PORT}"
            )
            with _explaining(errno.EADDRINUSE, "Failed", in_use):
                self._kernel.set_up(sink, True)
        self._redirect(veth, sink)
        self._kernel.set_up(veth, True)
        return PortResult("Up")

    def _redirect(self, source: Device, sink: Device | None) -> None:
        if source.index not in self._redirects:
            self._redirects[source.index] = next(iter(self._kernel.redirects_of(source)), None)
        if self._redirects[source.index] != (wanted := sink.index if sink else None):
            if self._redirects.pop(source.index) is not None:
                self._kernel.remove_redirect(source)
            if sink:
                self._kernel.add_redirect(source, sink)
            self._redirects[source.index] = wanted

    def _note_new(self, device: Device) -> Device:
        self._devices[device.name], self._redirects[device.index] = device, None
        return device

    def _own(self, name: str, state: State = "Refused") -> Device | None:
        if (device := self._devices.get(name)) and not device.is_ours:
            raise _Unbuildable(state, f"the host has a device {name} that is not ours")
        return device

    def _remove(self, name: str) -> None:
        if (device := self._devices.get(name)) and device.is_ours:
            self._kernel.remove(self._devices.pop(name))
            self._redirects.pop(device.index, None)
