"""Each end's Port, given all that is known of both ends."""

from dataclasses import dataclass

from wireloom import Views

from ...apis.nephio import Interface, LinkEnd
from ..resources import Holder, Port, PortDetails, PortSpec, PortStatus, Probe
from . import names
from .terms import Terms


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
    is_host_down: bool = False
    endpoint: Views.Endpoint | None = None  # Nephio's, if there is one and the Link is to claim it

    @property
    def host(self) -> str:
        """Its host's name in the fleet."""
        return f"{self.where.cluster}/{self.where.place.host}" if self.where.place else ""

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
    def path_mtu(self) -> int | None:
        return self.details.path_mtu if self.details else None

    @property
    def is_up(self) -> bool:
        """Whether the agent has built the wire as the Port now stands."""
        port, report = self.port, self.report
        return bool(
            port and report and (report.state, report.observed_generation) == ("Up", port.metadata.generation)
        )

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

    def shares_host_with(self, other: "End") -> bool:
        return bool(self.host) and self.host == other.host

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


def port_for(near: End, far: End, holder: Holder, vni: int, terms: Terms) -> PortSpec:
    here, there = near.where.place, far.where.place
    spec = unwired_port(near.interface, holder, here, mtu=_mtu_for(near, far, terms))
    spec.mac = (near.interface.mac or "").lower()
    if not here:
        if near.port:  # The Port stays with its last host, so that the agent there confirms the removal.
            last = near.port.spec
            spec.host, spec.pod, spec.pod_uid = last.host, last.pod, last.pod_uid
    elif not there:
        spec.built = near.was_built  # The interface stays but loses its carrier, as with a pulled cable.
    elif far.is_refused and not near.is_refused:
        spec.built = False
    elif near.shares_host_with(far):
        spec.peer = names.veth(far.interface) if far.is_there_for(near) else ""
    else:
        spec.vni, spec.udp_port = vni, terms.udp_port
        spec.peer = far.address if far.is_there_for(near) else ""
        if spec.peer and _can_probe(near, far):
            spec.probe = Probe(near=near.host, far=far.host, mtu=terms.mtu)
    return spec


def _can_probe(near: End, far: End) -> bool:
    """An agent that has yet to report is taken to be able, which saves a new wire two writes."""
    return all(end.details or not end.report for end in (near, far))


def _mtu_for(near: End, far: End, terms: Terms) -> int:
    """A preferred MTU follows the probes. While they show nothing, as in a cut, the MTU stays as it is."""
    if terms.unproven_mtu is None or near.shares_host_with(far):
        return terms.mtu
    # An agent that cannot probe refuses an MTU that is too large for its underlay.
    if not (near.port and near.report and _can_probe(near, far)):
        return terms.unproven_mtu
    found = [end.path_mtu for end in (near, far) if end.path_mtu is not None] if far.report else []
    return min(terms.mtu, min(found, default=0) or near.port.spec.mtu)
