"""The CustomResourceDefinitions of Resources."""

import re
from collections.abc import Iterable, Iterator

from ..api.app import App
from ..model.builtin_kinds import is_built_in, plural_of
from ..model.errors import UsageError
from ..model.kinds import Kind
from ..model.objects import Object
from ..model.typed.fan_out_status import FIELD, READY, FanOutStatus
from ..model.typed.resources import RULES, Column, Resource, as_kind
from .schemas import FREE_FORM, schema_of

_AGE = Column("Age", ".metadata.creationTimestamp")
_FAN_OUT_COLUMNS = (
    Column("Ready", f'.status.conditions[?(@.type=="{READY}")].status'),
    *(Column(name.title(), f".status.{FIELD}.{name}") for name in ("selected", "current", "failing")),
)
_STEP = re.compile(r"\.(?P<field>(?:\\.|[^.\[\\])+)|\['(?P<key>[^']+)'\]|\[[^\]]+\]")


def crds_of(apps: Iterable[App]) -> list[Object]:
    """One for each Resource that the apps declare, unless it is built in or says `crd=False`."""
    crds: dict[str, Object] = {}
    apps = list(apps)
    fanned = {
        (one.fan_out.kind.group, one.fan_out.kind.kind)
        for app in apps
        for one in app._controllers
        if one.fan_out
    }
    for resource in dict.fromkeys(_resources_of(apps)):
        kind = as_kind(resource)
        if resource.__wireloom_definition__.crd and not is_built_in(kind):
            crd = crd_of(resource, fans_out=(kind.group, kind.kind) in fanned)
            if crds.setdefault(f"{kind.kind}.{kind.group}", crd) != crd:
                raise UsageError(
                    f"two Resources define {kind.kind}.{kind.group} differently: give one of them crd=False"
                )
    return list(crds.values())


def crd_of(resource: type[Resource], *, fans_out: bool = False) -> Object:
    kind, definition = as_kind(resource), resource.__wireloom_definition__
    schema = _with_fan_out_status(schema_of(resource)) if fans_out else schema_of(resource)
    columns = definition.columns or (_FAN_OUT_COLUMNS if fans_out else ())
    version = _filled(
        {
            "name": kind.api_version.rpartition("/")[2],
            "served": True,
            "storage": True,
            "subresources": {"status": {}} if "status" in schema["properties"] else None,
            "additionalPrinterColumns": _columns(resource, list(columns), schema),
            "schema": {"openAPIV3Schema": _root(resource, schema)},
        }
    )
    # With one schema, the server converts between versions by changing `apiVersion` alone.
    previous = (
        version | {"name": name, "storage": False, "deprecated": True}
        for name in definition.previous_versions
    )
    names = {
        "kind": kind.kind,
        "listKind": f"{kind.kind}List",
        "plural": plural_of(kind),
        "singular": kind.kind.lower(),
        "shortNames": list(definition.short_names),
        "categories": list(definition.categories),
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural_of(kind)}.{kind.group}"},
        "spec": {
            "group": kind.group,
            "scope": definition.scope,
            "names": _filled(names),
            "versions": [version, *previous],
        },
    }


def schema_in(crd: Object, version: str) -> Object | None:
    """What a CRD keeps of an object of that version. None if it has no such version."""
    for one in crd["spec"]["versions"]:
        if one["name"] == version:
            schema: Object = one.get("schema", {}).get("openAPIV3Schema", {})
            is_unpruned = crd["spec"].get("preserveUnknownFields")  # as a CRD made with v1beta1 may still be
            return {FREE_FORM: True} if is_unpruned else schema
    return None


def _resources_of(apps: Iterable[App]) -> Iterator[type[Resource]]:
    for app in apps:
        declared = [kind for controller in app._controllers for kind in controller.declared]
        declared += [kind for handler in app._handlers for kind in handler.declared]
        declared += [index._declared for index in app._indexes]
        yield from (kind for kind in declared if not isinstance(kind, Kind))


def _root(resource: type[Resource], schema: Object) -> Object:
    """The server has its own schema for the fields that every object has."""
    common = {"apiVersion": {"type": "string"}, "kind": {"type": "string"}, "metadata": {"type": "object"}}
    rules = [rule._as_json() for rule in resource.__wireloom_definition__.rules]
    return _filled(
        {
            **schema,
            "properties": common | {n: field for n, field in schema["properties"].items() if n not in common},
            "required": [name for name in schema.get("required", ()) if name not in common],
            RULES: [*schema.get(RULES, ()), *rules],
        }
    )


def _with_fan_out_status(schema: Object) -> Object:
    """The runtime writes these fields, so the author's model need not have them."""
    ours = schema_of(FanOutStatus)
    status = schema["properties"].get("status", {"type": "object"})
    if "additionalProperties" in status:  # A map can have no named fields beside its own.
        return schema
    fields = ours["properties"] | status.get("properties", {}) | {FIELD: ours["properties"][FIELD]}
    return schema | {"properties": schema["properties"] | {"status": status | {"properties": fields}}}


def _columns(resource: type[Resource], columns: list[Column], schema: Object) -> list[Object]:
    if columns and not any(column.name.lower() == "age" for column in columns):
        columns.append(_AGE)  # A server adds this column only to a CRD that has no others.
    printed = []
    for column in columns:
        field = _field_at(column.path, schema, f"the column {column.name} of {resource.__name__}")
        entry = {
            "name": column.name,
            "type": column.type or _column_type(field),
            "jsonPath": column.path,
            "description": column.description,
            "priority": int(column.wide),
        }
        printed.append(_filled(entry))
    return printed


def _field_at(path: str, schema: Object, column: str) -> Object:
    steps = list(_STEP.finditer(path))
    if not path.startswith(".") or "".join(step[0] for step in steps) != path:
        raise UsageError(f"{column} has the path {path!r}: write a JSONPath such as .spec.size")
    for step in steps:
        name, fields = (step["field"] or step["key"] or "").replace("\\", ""), schema.get("properties", {})
        if name in fields:
            schema = fields[name]
        elif (inner := "additionalProperties" if name else "items") in schema:
            schema = schema[inner]
        elif schema.get(FREE_FORM):
            return {}
        else:
            choices = f": choose from {', '.join(fields)}" if fields else ""
            raise UsageError(f"{column} shows {path[: step.end()]}, which the model does not have{choices}")
    return schema


def _column_type(field: Object) -> str:
    if field.get("format") == "date-time":
        return "date"
    return str(field["type"]) if field.get("type") in ("integer", "number", "boolean") else "string"


def _filled(fields: Object) -> Object:
    return {name: value for name, value in fields.items() if value}
