"""The Nephio kinds. A Link's `mtu` and `mac`, and its status beside the conditions, are our additions.

The models check little, so that what the upstream CRDs let in is explained on the Link.
"""

import re
from typing import Annotated

from pydantic import Field

from wireloom import Column, Condition, Kind, Model, Resource, Rule

from ..kit.conditions import condition_column

API_VERSION = "inv.nephio.org/v1alpha1"
READY, WIRED, EP_READY = "Ready", "Wired", "EPReady"

# A Link with this annotation and no spec.mtu gets that MTU, or the most that its path carries.
# It is an annotation because the upstream CRD drops spec.mtu.
PREFERRED_MTU = "wiring.wireloom.io/preferred-mtu"
SMALLEST_MTU, LARGEST_MTU = 68, 65_000
# Printable ASCII but for what Linux refuses in a name, and %, which it would take for a pattern.
INTERFACE_NAME = "^[!-$&-.0-9;-~]{1,15}$"
INTERFACE_NAME_ADVICE = (
    "an interface name has 1 to 15 ASCII characters, none of them a space, '/', ':' or '%'"
)
UNICAST_MAC = "^[0-9A-Fa-f][02468ACEace](:[0-9A-Fa-f]{2}){5}$"

VXLAN_INDEX = Kind("vxlan.resource.nephio.org/v1alpha1", "VXLANIndex", plural="vxlanindexes")

_CATEGORIES = ["nephio", "inv"]
Name = Annotated[str, Field(max_length=64)]


def _end_columns(index: int) -> list[Column]:
    fields = {"Topology": "topology", "Node": "nodeName", "Interface": "interfaceName"}
    return [
        Column(f"{name}-{'AB'[index]}", f".spec.endpoints[{index}].{field}", type="string")
        for name, field in fields.items()
    ]


class Reference(Model):
    api_version: str | None = None
    kind: str | None = None
    namespace: str | None = None
    name: str | None = None
    uid: str | None = None
    resource_version: str | None = None
    field_path: str | None = None


class Interface(Model):
    topology: Name
    """The namespace of the Pod."""
    node_name: Name
    """The Pod's name, or its label inv.nephio.org/node-name, or a host's name."""
    interface_name: Name

    @property
    def title(self) -> str:
        return f"{self.topology}/{self.node_name}/{self.interface_name}"


class LinkEnd(Interface):
    lacp_fallback: bool | None = None
    """Not used."""
    mac: str | None = Field(default=None, json_schema_extra={"pattern": UNICAST_MAC})
    """The default is a random one."""


_NAME_SUITS_LINUX = Rule(
    f"self.interfaceName.matches('{INTERFACE_NAME}') && !(self.interfaceName in ['.', '..'])",
    message=INTERFACE_NAME_ADVICE,
    field_path=".interfaceName",
)
_ENDS_DIFFER = Rule(
    "size(self) != 2 || self[0].topology != self[1].topology || self[0].nodeName != self[1].nodeName"
    " || self[0].interfaceName != self[1].interfaceName",
    message="the two ends are the same interface",
)


class LinkSpec(Model):
    endpoints: Annotated[
        list[Annotated[LinkEnd, _NAME_SUITS_LINUX]], Field(min_length=2, max_length=2), _ENDS_DIFFER
    ]
    mtu: int | None = Field(default=None, json_schema_extra={"minimum": SMALLEST_MTU, "maximum": LARGEST_MTU})
    """Of both ends. The default is the annotation wiring.wireloom.io/preferred-mtu, or --wiring-mtu."""


class EndStatus(Model):
    """Where an end is, and the devices on that host that serve it."""

    cluster: str = ""
    host: str = ""
    pod: str = ""
    pod_uid: str = ""
    device: str = ""
    tunnel: str = ""
    interface_id: str = ""
    """Opaque. It changes when the interface is made anew, and is empty while that is not known."""


class LinkStatus(Model):
    conditions: list[Condition] = Field(default_factory=list)
    vni: int | None = None
    mtu: int | None = None
    """The MTU in force."""
    ends: list[EndStatus] | None = None


class Link(
    Resource,
    api_version=API_VERSION,
    categories=_CATEGORIES,
    columns=[
        *_end_columns(0),
        *_end_columns(1),
        Column("VNI", ".status.vni"),
        condition_column(READY),
        condition_column(WIRED),
        condition_column(WIRED, "message", name="Detail"),
    ],
):
    """A point-to-point Ethernet wire."""

    spec: LinkSpec
    status: LinkStatus = Field(default_factory=LinkStatus)


class EndpointSpec(Model):
    node_name: Name
    interface_name: Name
    lacp_fallback: bool | None = None


class EndpointStatus(Model):
    conditions: list[Condition] = Field(default_factory=list)
    claim_ref: Reference | None = None
    vtep_id: str | None = Field(default=None, alias="vtepID")


class Endpoint(
    Resource,
    api_version=API_VERSION,
    categories=_CATEGORIES,
    columns=[Column("Link", ".status.claimRef.name")],
):
    """One port of a Node."""

    spec: EndpointSpec
    status: EndpointStatus | None = None


class Location(Model):
    latitude: str | None = None
    longitude: str | None = None


class NodeSpec(Model):
    provider: str
    address: str | None = None
    labels: dict[str, str] = Field(default_factory=dict)
    location: Location | None = None
    node_config: Reference | None = None


class NodeStatus(Model):
    conditions: list[Condition] = Field(default_factory=list)
    used_node_model_ref: Reference | None = None
    used_node_config_ref: Reference | None = None


class Node(
    Resource,
    api_version=API_VERSION,
    categories=_CATEGORIES,
    columns=[condition_column(READY), condition_column(EP_READY)],
):
    """A network device, which has all the ports of its model, linked or not."""

    spec: NodeSpec
    status: NodeStatus = Field(default_factory=NodeStatus)


class ModelInterface(Model):
    name: str
    speed: str | None = None


class NodeModelSpec(Model):
    provider: str | None = None
    interfaces: list[ModelInterface] = Field(default_factory=list)


class NodeModel(Resource, api_version=API_VERSION, categories=_CATEGORIES):
    """The ports of a kind of device."""

    spec: NodeModelSpec


def is_unicast(mac: str) -> bool:
    return bool(re.fullmatch(UNICAST_MAC, mac) and mac.strip("0:"))


def is_interface_name(name: str) -> bool:
    return bool(re.fullmatch(INTERFACE_NAME, name)) and name not in (".", "..")
