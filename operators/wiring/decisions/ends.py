"""Each end's Port and the Link's status, given all that is known of both ends."""

from dataclasses import dataclass

from wireloom import Condition

from ...apis.nephio import WIRED, EndStatus, Interface, LinkEnd
from ..resources import Holder, Port, PortDetails, PortSpec, PortStatus
from . import names


@dataclass(frozen=True)
class Place:
    """Where an interface goes. With no Pod, it is the host's own."""

    host: str
    pod: str = ""
    pod_uid: str = ""
    address: str = ""  # the host's, once the Pod is ready


@dataclass(frozen=True)
class EndLocation:
    cluster: str = ""
    place: Place | None = None
    lack: str = ""  # why there is no place


@dataclass(frozen=True)
class End:
    """One end of a Link: the interface that it asks for, where that is now, and its Port if it has one."""

    interface: LinkEnd
    where: EndLocation
    port: Port | None

    @property
    def report(self) -> PortStatus | None:
        """What the agent last reported, unless that was of another Pod or host."""
        status, place = self.port and self.port.status, self.where.place
        is_current = status and place and (status.host, status.pod_uid) == (place.host, place.pod_uid)
        return status if status and is_current and status.state != "Removed" else None

    @property
    def details(self) -> PortDetails | None:
        """The report's details, unless its agent or its CRD is too old to have any."""
        report = self.report
        if report and report.details and report.details.observed_generation == report.observed_generation:
            return report.details
        return None

    @property
    def is_refused(self) -> bool:
        """Whether the agent refuses it. A withdrawn end does not count, or two ends would take turns."""
        return bool(self.report and self.report.state == "Refused" and self.was_built)

    @property
    def was_built(self) -> bool:
        spec, place = self.port and self.port.spec, self.where.place
        return bool(
            spec and place and spec.built and (spec.host, spec.pod_uid) == (place.host, place.pod_uid)
        )

    @property
    def address(self) -> str:
        """The address at which its host's tunnels end."""
        if self.report:
            return self.report.address
        return self.where.place.address if self.where.place else ""

    def is_there_for(self, other: "End") -> bool:
        """Whether the interface exists or, in a ready Pod, is about to. Counting on that saves two writes."""
        if self.report:
            return self.report.has_interface
        return bool(self.address and (self.port or not other.port))


def unwired_port(interface: Interface, holder: Holder, place: Place | None, *, mtu: int) -> PortSpec:
    spec = PortSpec(
        topology=interface.topology,
        node_name=interface.node_name,
        interface_name=interface.interface_name,
        holder=holder,
        mtu=mtu,
    )
    if place:
        spec.host, spec.pod, spec.pod_uid, spec.built = place.host, place.pod, place.pod_uid, True
    return spec


def port_for(near: End, far: End, holder: Holder, *, mtu: int, vni: int, udp_port: int) -> PortSpec:
    here, there = near.where.place, far.where.place
    spec = unwired_port(near.interface, holder, here, mtu=mtu)
    spec.mac = (near.interface.mac or "").lower()
    if not here:
        if near.port:  # The Port stays with its last host, so that the agent there confirms the removal.
            last = near.port.spec
            spec.host, spec.pod, spec.pod_uid = last.host, last.pod, last.pod_uid
    elif not there:
        spec.built = near.was_built  # The interface stays but loses its carrier, as with a pulled cable.
    elif far.is_refused and not near.is_refused:
        spec.built = False
    elif (near.where.cluster, here.host) == (far.where.cluster, there.host):
        spec.peer = names.veth(far.interface) if far.is_there_for(near) else ""
    else:
        spec.vni, spec.udp_port, spec.peer = vni, udp_port, far.address if far.is_there_for(near) else ""
    return spec


def wired(ends: list[End], vni: int) -> Condition:
    """The Wired condition. `ends` have their Ports as last written."""
    if failures := [one for one in ends if one.report and one.report.state in ("Refused", "Failed")]:
        message = "; ".join(f"{one.interface.title}: {one.report and one.report.message}" for one in failures)
        return Condition(type=WIRED, status=False, reason="Failure", message=message)
    for cause in _lack_of_a_place, _lack_of_an_interface, _lack_of_a_wire:
        if waits := [f"{one.interface.title} waits for {what}" for one in ends if (what := cause(one))]:
            return Condition(type=WIRED, status=False, reason="Wiring", message="; ".join(waits))
    sides = (f"{one.device} on {one.cluster}/{one.host}" for one in map(end_status, ends))
    return Condition(type=WIRED, status=True, reason="Success", message=f"VNI {vni}: {' to '.join(sides)}")


def end_status(end: End) -> EndStatus:
    if not (end.port and end.port.spec.built):
        return EndStatus(cluster=end.where.cluster)
    spec = end.port.spec
    tunnel = names.tunnel(spec) if spec.vni and spec.peer else ""
    return EndStatus(
        cluster=end.where.cluster,
        host=spec.host,
        pod=spec.pod,
        pod_uid=spec.pod_uid,
        device=names.veth(spec),
        tunnel=tunnel,
        interface_id=end.details.interface_id if end.details else "",
    )


def _lack_of_a_place(end: End) -> str:
    return end.where.lack


def _lack_of_an_interface(end: End) -> str:
    if not end.report:
        return _the_agent(end)
    return "" if end.report.has_interface else end.report.message


def _lack_of_a_wire(end: End) -> str:
    port, report = end.port, end.report
    is_up = port and report and (report.state, report.observed_generation) == ("Up", port.metadata.generation)
    return "" if is_up else _the_agent(end)


def _the_agent(end: End) -> str:
    return f"the agent on host {end.where.place and end.where.place.host} of cluster {end.where.cluster}"
