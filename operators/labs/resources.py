"""The Lab, and the kinds that one is made of."""

import base64
import stat
from typing import Literal, Self

import webencodings
from pydantic import Field, model_validator

from wireloom import Column, Condition, Kind, Model, Resource

from ..kit.conditions import condition_column
from ..kit.manifests import given

DOMAIN = "labs.wireloom.io"
API_VERSION = f"{DOMAIN}/v1alpha1"
LAB_LABEL = f"{DOMAIN}/lab"  # on all that a lab is made of; the value is its nodes' namespace
NODE_LABEL = f"{DOMAIN}/node"  # on a node's Pod, for its Services to select; the value is the Pod's name
POD_NETWORK_LABEL = f"{DOMAIN}/pod-network"  # on the Secrets of clusters whose Pods reach each other
MANAGED_BY = "endpointslice.kubernetes.io/managed-by"
CLUSTER_LABEL = f"{DOMAIN}/cluster"  # on a pool's Worker, and on its environments
READY = "Ready"

NAMESPACE = Kind("v1", "Namespace", labels=LAB_LABEL)
POD = Kind("v1", "Pod", labels=LAB_LABEL)
CONFIG_MAP = Kind("v1", "ConfigMap", metadata_only=True)  # a node's files may have passwords
SECRET = Kind("v1", "Secret", labels=LAB_LABEL)
SERVICE = Kind("v1", "Service", labels=LAB_LABEL)
# Kubernetes copies a Service's labels to the slices that it makes itself.
ENDPOINT_SLICE = Kind("discovery.k8s.io/v1", "EndpointSlice", labels=f"{MANAGED_BY}={DOMAIN}")
NETWORK_POLICY = Kind("networking.k8s.io/v1", "NetworkPolicy", labels=LAB_LABEL)
SRLINUX = Kind("kne.srlinux.dev/v1", "Srlinux")
LINK = Kind("inv.nephio.org/v1alpha1", "Link")
PARTS = (POD, CONFIG_MAP, SECRET, SERVICE, ENDPOINT_SLICE, NETWORK_POLICY)  # of a lab, in any cluster


class File(Model):
    path: str
    """As the topology names it. One that ends in / is an empty folder."""
    text: str = ""
    base64: str = Field(default="", pattern="^[A-Za-z0-9+/]*={0,2}$")
    """In place of text, for what is not UTF-8."""
    executable: bool = False
    private: bool | None = None
    """Whether only its owner may read it, as ssh demands of a key."""

    @classmethod
    def of(cls, path: str, content: bytes, mode: int = 0o644) -> Self:
        rights = given(executable=bool(mode & stat.S_IXUSR), private=not mode & 0o077)
        try:
            return cls(path=path, text=content.decode(), **rights)
        except UnicodeDecodeError:
            return cls(path=path, base64=base64.b64encode(content).decode(), **rights)

    def as_text(self) -> str | None:
        """The content, for a file that the operator parses, with Unix line ends. None if it is no text."""
        try:
            content = base64.b64decode(self.base64) or self.text.encode()
            text, _ = webencodings.decode(content, "utf-8", errors="strict")
        except ValueError:
            return None
        return None if "\0" in text else text.replace("\r\n", "\n")

    @property
    def size(self) -> int:
        return len(self.text) + len(self.base64)


class Placement(Model):
    nodes: str
    """A node's name, in which * stands for anything."""
    cluster: str = ""
    cluster_selector: str = ""

    @model_validator(mode="after")
    def _says_where(self) -> Self:
        if not (self.cluster or self.cluster_selector):
            raise ValueError("give a cluster or a clusterSelector")
        return self


class LabSpec(Model):
    topology: str
    """The text of a containerlab topology file."""
    files: list[File] = Field(default_factory=list)
    """Those that it refers to."""
    variables: dict[str, str] = Field(default_factory=dict)
    """The values of its ${VARIABLES}."""
    cluster_selector: str = ""
    """Use only the clusters whose Secrets have these labels."""
    placements: list[Placement] = Field(default_factory=list)
    """Limits for some nodes. The first that names a node counts."""


NodeState = Literal["Unplaced", "Unreachable", "Pending", "Starting", "Failed", "Ready"]


class NodeStatus(Model):
    name: str
    kind: str
    image: str
    pod: str
    state: NodeState
    message: str | None = None
    cluster: str | None = None
    """A node stays there for as long as it may."""
    host: str | None = None
    address: str | None = None
    container_id: str | None = Field(default=None, alias="containerID")
    ports: list[str] | None = None
    """Where its published ports are reached, as in 192.0.2.1:31080->80/tcp."""


class LinkStatus(Model):
    name: str
    endpoints: list[str]
    wired: bool
    message: str | None = None


class LabStatus(Model):
    conditions: list[Condition] = Field(default_factory=list)
    namespace: str | None = None
    """Of its nodes, in every cluster."""
    clusters: list[str] = Field(default_factory=list)
    """Where it may have objects. A cluster is added before any is made."""
    placed_for: str | None = None
    """A hash of the clusterSelector and placements that the nodes were last placed by."""
    ready_nodes: str | None = None
    wired_links: str | None = None
    nodes: list[NodeStatus] = Field(default_factory=list)
    links: list[LinkStatus] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)
    """What the topology asks for and does not get."""


class Lab(
    Resource,
    api_version=API_VERSION,
    secret_fields=["spec.variables"],
    columns=[
        condition_column(READY),
        Column("Nodes", ".status.readyNodes"),
        Column("Links", ".status.wiredLinks"),
        condition_column(READY, "message", name="Detail"),
    ],
):
    """A containerlab topology, spread over the fleet. It lives in the home cluster."""

    spec: LabSpec
    status: LabStatus = Field(default_factory=LabStatus)

    @property
    def is_running(self) -> bool:
        """Whether the operator, of this release or an earlier one, has accepted the present spec."""
        return bool(self.status.nodes) and self.readiness.reason not in ("Unseen", "Invalid")

    @property
    def readiness(self) -> Condition:
        """Unknown until the operator has seen the present spec."""
        ready = Condition.of(self, READY)
        if ready.observed_generation == self.metadata.generation:
            return ready
        return Condition(type=READY, status=None, reason="Unseen", message="The operator has not seen it yet")
