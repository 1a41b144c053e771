"""An operator with settings, and a Resource that uses all that a CRD can say."""

import enum
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from wireloom import App, Column, Condition, Kind, Metadata, Model, Resource, Rule

GROUP = "racks.wireloom.test"


class Colour(enum.StrEnum):
    RED = "red"
    BLUE = "blue"


class Slot(Model):
    name: str = Field(max_length=20)
    watts: int = 100


class Span(Model):
    low: int = 0
    high: int = 10


class Template(Model):
    metadata: Metadata = Metadata()


class RackSpec(Model):
    size: int = Field(ge=1, lt=50)
    """How many units it has."""
    colour: Colour = Colour.RED
    mode: Literal["fast", "safe"] | None = None
    site: Annotated[str | None, Rule("self == oldSelf", message="site is immutable")] = None
    serial: str | None = Field(None, alias="serial-number", pattern="^[A-Z]+$")
    tags: list[Annotated[str, Field(max_length=9), Rule("self != 'bad'", message="no bad tags")]] = Field(
        default_factory=list, max_length=3
    )
    zones: set[str] = Field(default_factory=set)
    slots: list[Slot] = Field(
        default_factory=list,
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]},
    )
    span: Annotated[Span, Rule("self.low <= self.high", message="low is above high")] = Span(high=5)
    any_span: Span | None = None
    limits: dict[str, float] = Field(default_factory=dict)
    port: int | str | None = None
    timeout: int | None = 30
    built: datetime | None = None
    config: dict[str, Any] = Field(default_factory=dict)
    anything: Any = None
    template: Template | None = None


class RackStatus(Model):
    note: str | None = None
    conditions: list[Condition] = Field(default_factory=list)


class Rack(
    Resource,
    api_version=f"{GROUP}/v1",
    short_names=["rk"],
    categories=["hardware"],
    columns=[
        Column("Size", ".spec.size"),
        Column("Ready", '.status.conditions[?(@.type=="Ready")].status'),
        Column("Colour", ".spec.colour", wide=True),
    ],
    rules=[Rule("self.metadata.name != 'reserved'", message="that name is reserved")],
):
    """A place for machines."""

    spec: RackSpec
    status: RackStatus = RackStatus()


class Settings(BaseModel):
    namespace: str = "default"
    note: str = "none"


def app(settings: Settings) -> App:
    racks = App()
    config_map = Kind("v1", "ConfigMap", namespaces=[settings.namespace])

    @racks.controller(Rack, namespaces=[settings.namespace], owns=[config_map])
    def rack(ctx, key):
        if obj := ctx.get(Rack, key):
            metadata = {"name": key.name, "namespace": key.namespace}
            ctx.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}, owner=obj)
            ctx.event(obj, "Mounted", "It is in place")
            ctx.patch_status(obj, {"note": settings.note}, conditions=[Condition(type="Ready", status=True)])

    @rack.finalizer(f"{GROUP}/unmount")
    def unmount(ctx, key):
        ctx.delete(ctx.get(config_map, key))

    return racks
