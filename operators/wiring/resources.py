"""Our own kinds, beside `apis.nephio`. Both are cluster-scoped, so a namespace's user cannot steer a host."""

from typing import Literal

from wireloom import Column, Model, Resource

from ..apis.nephio import Interface

GROUP = "wiring.wireloom.io"
API_VERSION = f"{GROUP}/v1alpha1"
HOST_LABEL = f"{GROUP}/host"
# On a VniClaim, this annotation records its Link's UDP port. On a Link, it chooses that port.
UDP_PORT = f"{GROUP}/udp-port"

State = Literal["Up", "Down", "Failed", "Waiting", "Refused", "Removed"]


class Holder(Model):
    kind: Literal["Link", "Node"]
    namespace: str
    name: str
    uid: str

    @classmethod
    def of(cls, kind: Literal["Link", "Node"], obj: Resource) -> "Holder":
        return cls(kind=kind, namespace=obj.metadata.namespace, name=obj.metadata.name, uid=obj.metadata.uid)

    @property
    def title(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"


class VniClaimSpec(Model):
    vni: int
    holder: Holder
    clusters: list[str]
    """Where the Link may have Ports. A cluster is added before its Port is made."""


class VniClaim(
    Resource,
    api_version=API_VERSION,
    scope="Cluster",
    columns=[Column("Namespace", ".spec.holder.namespace"), Column("Link", ".spec.holder.name")],
):
    """In the home cluster. It is named after its VNI, so only one Link can make it."""

    spec: VniClaimSpec


class Probe(Model):
    """What to prove of the path between two hosts. Each is named CLUSTER/HOST."""

    near: str
    far: str
    mtu: int


class PortSpec(Interface):
    holder: Holder
    host: str = ""
    pod: str = ""
    """Empty if the interface is the host's own."""
    pod_uid: str = ""
    built: bool = False
    """Whether the host should have the interface."""
    mtu: int = 0
    mac: str = ""
    vni: int = 0
    """0 unless the far end is on another host."""
    udp_port: int = 0
    peer: str = ""
    """The far host's address or, with no VNI, the far end's device. Without one there is no carrier."""
    probe: Probe | None = None
    """Absent unless there is a tunnel whose agents can both probe."""


class PortDetails(Model):
    """What only some agents report, and only some CRDs store."""

    observed_generation: int = 0
    """If the status has another, these are left over from an earlier agent."""
    interface_id: str = ""
    """It changes when the interface is made anew."""
    path_mtu: int | None = None
    """The largest MTU, up to the probe's, that passes both ways. It is 0 if none does."""
    probe_error: str = ""
    """Why the agent cannot probe."""


class PortStatus(Model):
    state: State
    """The interface exists if it is Up, Down (with no wire) or Failed (to get its wire)."""
    message: str = ""
    host: str = ""
    pod_uid: str = ""
    address: str = ""
    """The host's end of its tunnels."""
    observed_generation: int = 0
    details: PortDetails | None = None

    @property
    def has_interface(self) -> bool:
        return self.state in ("Up", "Down", "Failed")


class Port(
    Resource,
    api_version=API_VERSION,
    scope="Cluster",
    columns=[
        Column("Topology", ".spec.topology"),
        Column("Node", ".spec.nodeName"),
        Column("Interface", ".spec.interfaceName"),
        Column("Host", ".spec.host"),
        Column("VNI", ".spec.vni"),
        Column("State", ".status.state"),
        Column("Path-MTU", ".status.details.pathMtu", wide=True),
        Column("Detail", ".status.message", wide=True),
    ],
):
    """In an end's own cluster: what its host is to hold, and what the agent there has found.

    It is named after its interface, so only one Link can make it.
    """

    spec: PortSpec
    status: PortStatus | None = None
