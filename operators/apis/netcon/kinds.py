"""The kinds, whose names and fields are those of the netcon problem management subsystem.

That project's worker agent drops fields that it does not know, so add none to an environment or a Worker.
"""

import base64
from typing import Annotated

from pydantic import Field

from wireloom import Column, Condition, Metadata, Model, Resource
from wireloom.model.objects import Object

from ...kit.conditions import condition_column
from ...kit.names import LABEL_KEY_PATTERN, LABEL_VALUE_PATTERN
from . import validation
from .validation import in_crd

API_VERSION = "netcon.janog.gr.jp/v1alpha1"
DEFAULT_NAMESPACE = "netcon"
POOL_LABEL = "problemName"

SCHEDULED = "Scheduled"
DEPLOYED = "Deployed"
READY = "Ready"
ASSIGNED = "Assigned"
TEMPLATE = "Template"

_AGE = Column("Age", ".metadata.creationTimestamp", type="date")


# Selectors. An API server accepts a rule only if it can bound its cost, so all in them has a maximum size.

LabelKey = Annotated[str, in_crd(maxLength=317, pattern=LABEL_KEY_PATTERN)]
LabelValue = Annotated[str, in_crd(maxLength=validation.LONGEST_LABEL, pattern=LABEL_VALUE_PATTERN)]
Operator = Annotated[str, in_crd(maxLength=12, enum=["In", "NotIn", "Exists", "DoesNotExist"])]


class Expression(Model):
    key: LabelKey
    operator: Operator
    values: Annotated[list[LabelValue], in_crd(maxItems=64)] = Field(default_factory=list)


class Selector(Model):
    """Matches the Workers for which all of its terms hold."""

    match_labels: Annotated[
        dict[str, LabelValue], in_crd(maxProperties=16), validation.KEYS_ARE_LABEL_KEYS
    ] = Field(default_factory=dict)
    match_expressions: Annotated[
        list[Annotated[Expression, validation.VALUES_SUIT_THE_OPERATOR]], in_crd(maxItems=16)
    ] = Field(default_factory=list)


# ProblemEnvironment


class ConfigMapKey(Model):
    name: str
    key: str


class File(Model):
    config_map_ref: ConfigMapKey
    """A ConfigMap in the lab's namespace, and the key that holds the file."""

    def content_in(self, config_map: Object) -> bytes | None:
        if (key := self.config_map_ref.key) in config_map.get("data", {}):
            return str(config_map["data"][key]).encode()
        encoded = config_map.get("binaryData", {}).get(key)
        return None if encoded is None else base64.b64decode(encoded)


class EnvironmentSpec(Model):
    topology_file: File
    """The containerlab topology."""
    config_files: list[File] = Field(default_factory=list)
    """Files that the topology refers to, as config/KEY."""
    worker_name: str | None = None
    """The Worker that runs the lab. One is elected unless this is set."""
    worker_selectors: Annotated[list[Selector], in_crd(maxItems=32)] = Field(default_factory=list)
    """Elect only among the Workers that match one of these."""


class Container(Model):
    name: str
    """The node's name in the topology."""
    image: str
    container_id: str = Field(alias="containerID")
    container_name: str
    management_ip_address: str = Field(alias="managementIPAddress")
    ready: bool


class EnvironmentStatus(Model):
    password: str | None = Field(default=None, repr=False)
    """What the contestant logs in with."""
    conditions: list[Condition] = Field(default_factory=list)
    containers: list[Container] = Field(default_factory=list)
    """As the agent last saw them."""


class ProblemEnvironment(
    Resource,
    api_version=API_VERSION,
    short_names=["pe", "probenv"],
    secret_fields=["status.password"],
    columns=[
        *map(condition_column, (SCHEDULED, DEPLOYED, READY, ASSIGNED)),
        Column("Worker", ".spec.workerName", wide=True),
        Column("Password", ".status.password", wide=True),
        _AGE,
    ],
):
    """One lab, which is used once."""

    spec: Annotated[
        EnvironmentSpec,
        validation.WORKER_IS_FINAL,
        validation.TOPOLOGY_IS_FINAL,
        validation.SELECTED_LABELS_ARE_FINAL,
        validation.SELECTED_EXPRESSIONS_ARE_FINAL,
    ]
    status: EnvironmentStatus = Field(default_factory=EnvironmentStatus)


# Problem


class TemplateMetadata(Model):
    labels: dict[str, str] = Field(default_factory=dict)
    annotations: dict[str, str] = Field(default_factory=dict)


class Template(Model):
    metadata: TemplateMetadata = Field(default_factory=TemplateMetadata)
    spec: EnvironmentSpec


class ProblemSpec(Model):
    assignable_replicas: int = Field(ge=0)
    """How many spare labs to keep. Assigned ones are extra."""
    template: Template
    """What labs are made from. A change to it or to its files replaces the spares, and no assigned lab."""


class Replicas(Model):
    total: int
    """All labs, even those being deleted."""
    scheduled: int
    """Those that have a Worker."""
    assignable: int
    """Those that could be handed out now."""
    assigned: int
    """Those that have been handed out, and are ready."""


class ProblemStatus(Model):
    replicas: Replicas


class ProblemMetadata(Metadata):
    name: str = Field(default="", max_length=validation.LONGEST_LABEL)


class Problem(
    Resource,
    api_version=API_VERSION,
    short_names=["p", "prob"],
    rules=[validation.NAME_FITS_A_LABEL],
    columns=[
        Column("Desired", ".spec.assignableReplicas"),
        Column("Scheduled", ".status.replicas.scheduled", wide=True),
        Column("Assignable", ".status.replicas.assignable"),
        Column("Assigned", ".status.replicas.assigned", wide=True),
        Column("Total", ".status.replicas.total", wide=True),
        _AGE,
    ],
):
    """A contest problem, and the size of its pool of labs."""

    metadata: ProblemMetadata
    spec: ProblemSpec
    status: ProblemStatus | None = None


# Worker


class WorkerSpec(Model):
    disable_schedule: bool
    """Elect this Worker for no more labs."""


class WorkerInfo(Model):
    hostname: str
    external_ip_address: str = Field(alias="externalIPAddress")
    """Where contestants connect."""
    external_port: int
    cpu_used_percent: str
    memory_used_percent: str


NOTHING_REPORTED = WorkerInfo(
    hostname="", externalIPAddress="", external_port=0, cpu_used_percent="", memory_used_percent=""
)


class WorkerStatus(Model):
    conditions: list[Condition] = Field(default_factory=list)
    worker_info: WorkerInfo
    """As the agent last reported it."""


class Worker(Resource, api_version=API_VERSION, scope="Cluster", columns=[condition_column(READY), _AGE]):
    """A machine that runs labs."""

    spec: WorkerSpec | None = None
    status: WorkerStatus | None = None

    @property
    def info(self) -> WorkerInfo:
        return self.status.worker_info if self.status else NOTHING_REPORTED

    @property
    def is_schedulable(self) -> bool:
        return not (self.spec and self.spec.disable_schedule)
