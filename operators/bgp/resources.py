"""The kinds. The names, fields and labels are those of cni-nanny and of Calico."""

from pydantic import Field

from wireloom import Condition, Kind, Model, Resource

DOMAIN = "bgp.wireloom.io"
CALICO = "projectcalico.org/v3"
VALUE_LABEL = "topology.cninanny.sap.cc/value"
MANAGED_BY = {"app.kubernetes.io/managed-by": "cni-nanny"}  # Users delete peers by this label.

NODE = Kind("v1", "Node")
JOB = Kind("batch/v1", "Job")
BGP_PEER = Kind(CALICO, "BGPPeer")
HOST_ENDPOINT = Kind(CALICO, "HostEndpoint")


def labels_for(component: str, value: str = "") -> dict[str, str]:
    return {**MANAGED_BY, "app.kubernetes.io/component": component} | ({VALUE_LABEL: value} if value else {})


class LabelDiscoverySpec(Model):
    topology_label: str = Field(alias="topology_label")
    """The Node label whose values are the racks."""


class Rack(Model):
    finalized: bool
    """Whether its peers exist. Set it to false to discover them again."""


class LabelDiscoveryStatus(Model):
    racks: dict[str, Rack] = Field(alias="discovered_topology_values")
    """By the label's value."""
    conditions: list[Condition] = Field(default_factory=list)
    """Blocked is True while no peer can be made, and says why."""


class LabelDiscovery(Resource, api_version="topology.cninanny.sap.cc/v1alpha1"):
    """The racks of a cluster."""

    spec: LabelDiscoverySpec | None = None
    status: LabelDiscoveryStatus | None = None

    @property
    def racks(self) -> dict[str, Rack]:
        return self.status.racks if self.status else {}


class BgpPeerDiscoverySpec(Model):
    """It has no fields."""


class BgpPeerDiscoveryStatus(Model):
    discovered_peers: list[str] = Field(alias="discovered_peers")
    """Their addresses."""


class BgpPeerDiscovery(Resource, api_version="bgp.cninanny.sap.cc/v1alpha1"):
    """The routers of the rack that it is named after."""

    spec: BgpPeerDiscoverySpec | None = None
    status: BgpPeerDiscoveryStatus | None = None
