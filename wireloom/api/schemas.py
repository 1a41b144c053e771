"""From a model to the structural schema that a CRD needs, by way of pydantic's JSON Schema."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import PydanticUserError
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema, to_jsonable_python

from ..model.conditions import Condition
from ..model.errors import UsageError
from ..model.models import Metadata, Model, to_json
from ..model.objects import Object
from ..model.resources import RULES, Resource

FREE_FORM = "x-kubernetes-preserve-unknown-fields"
_LIST_TYPE = "x-kubernetes-list-type"
_REFUSED, _IS_CONDITION = "wireloom-refused", "wireloom-condition"  # notes from the first pass to the second

_KEPT = {
    *("type", "description", "default", "enum", "format", "pattern", "nullable", "required", "example"),
    *("minimum", "maximum", "multipleOf", "minLength", "maxLength", "minItems", "maxItems"),
    *("minProperties", "maxProperties", "properties", "additionalProperties", "items", "externalDocs"),
    *("exclusiveMinimum", "exclusiveMaximum", "anyOf"),
}
_DROPPED = {"title", "examples", "deprecated", "readOnly", "writeOnly", "contentMediaType", "contentSchema"}
# Others mean nothing to the server or, as with duration, something else than to pydantic.
_FORMATS = {
    *("byte", "cidr", "date", "date-time", "double", "email", "float", "hostname", "int32", "int64", "ipv4"),
    *("ipv6", "k8s-long-name", "k8s-short-name", "mac", "password", "uri", "uuid", "uuid3", "uuid4", "uuid5"),
}
_FORMAT_NAMES = {"base64": "byte", "ipv4network": "cidr", "ipv6network": "cidr", "ipvanynetwork": "cidr"}
_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean"}

_CONDITION_LIMITS: dict[str, Object] = {  # those of metav1.Condition
    "type": {
        "maxLength": 316,
        "pattern": r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?"
        r"(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$",
    },
    "status": {},
    "reason": {"minLength": 1, "maxLength": 1024, "pattern": r"^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$"},
    "message": {"maxLength": 32768},
    "lastTransitionTime": {},
    "observedGeneration": {"format": "int64", "minimum": 0},
}


def schema_of(model: type[Model]) -> Object:
    """Raises UsageError, naming the field, if a CRD cannot express the model."""
    try:
        root = model.model_json_schema(schema_generator=_Generator)
    except PydanticUserError as error:
        raise UsageError(f"{model.__name__} cannot be made a CRD: {error.message}") from None
    return _Place(root.pop("$defs", {}), model.__name__).structural(root)


class _Generator(GenerateJsonSchema):
    """Adds what JSON Schema would lose, and only Python's types can tell."""

    def model_schema(self, schema: core_schema.ModelSchema) -> Object:
        result, model = super().model_schema(schema), schema["cls"]
        if issubclass(model, Resource):
            named = {"apiVersion": {"type": "string"}, "kind": {"type": "string"}}
            result["properties"] = named | result["properties"]
        if issubclass(model, Metadata):
            _without_defaults(result, Metadata)
            result.pop("description", None)
        if issubclass(model, Condition):
            _without_defaults(result, Condition)
            for name, limits in _CONDITION_LIMITS.items():
                result["properties"][name] |= limits
            required = [name for name in _CONDITION_LIMITS if name != "observedGeneration"]
            result["required"] = list(dict.fromkeys([*required, *result["required"]]))
            result |= {"description": "One aspect of the object's state.", _IS_CONDITION: True}
        return result

    def dict_schema(self, schema: core_schema.DictSchema) -> Object:
        keys = self.resolve_ref_schema(self.generate_inner(schema.get("keys_schema", {"type": "any"})))
        if keys and keys.get("type") != "string":
            return {_REFUSED: "its keys are not strings"}
        return super().dict_schema({**schema, "keys_schema": core_schema.str_schema()})

    def encode_default(self, dft: Any) -> Any:
        return to_jsonable_python(_as_sent(dft))

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Object:
        return {_REFUSED: "its type has no form in JSON"}


def _without_defaults(schema: Object, base: type[Model]) -> None:
    """Those of `base` stand for "absent", and are not for the server to fill in."""
    for name, declared in base.model_fields.items():
        field = schema["properties"][declared.alias or name]
        field.pop("default", None)
        field |= next(iter(field.pop("anyOf", ())), {})  # X, of X | None


def _as_sent(value: Any) -> Any:
    if isinstance(value, Model):
        return to_json(value, keep_nulls=False)
    if isinstance(value, dict):
        return {name: _as_sent(part) for name, part in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return [_as_sent(part) for part in value] if isinstance(value, list | tuple) else value


@dataclass(frozen=True)
class _Place:
    """A field of the model, and the definitions that lie on the way to it."""

    definitions: Object
    path: str
    within: tuple[str, ...] = ()

    def structural(self, node: Object, *, may_be_absent: bool = False) -> Object:
        if "$ref" in node:
            name = node["$ref"].rpartition("/")[2]
            if name in self.within:
                raise self._refusal("it contains itself; use dict[str, Any] where it recurs")
            inside = _Place(self.definitions, self.path, (*self.within, name))
            return inside.structural(_over(self.definitions[name], node, "$ref"), may_be_absent=may_be_absent)
        if "anyOf" in node:
            return self._union(node, may_be_absent)
        if reason := _why_not(node):
            raise self._refusal(reason)
        schema = self._contents(_in_openapi_terms(node))
        if unknown := [
            key for key in schema if key not in _KEPT and not key.startswith(("x-k", "wireloom-"))
        ]:
            raise self._refusal(f"a CRD's schema has no {unknown[0]!r}")
        if "default" in schema:
            schema["default"] = _with_inner_defaults(schema["default"], schema)
        return schema

    def _union(self, node: Object, may_be_absent: bool) -> Object:
        options = [one for one in node["anyOf"] if one.get("type") != "null"]
        # The server drops a null that is not allowed, which is right only where absent means None.
        if len(options) < len(node["anyOf"]) and not (may_be_absent and node.get("default") is None):
            node = {**node, "nullable": True}
        if len(options) == 1:
            return self.structural(_over(options[0], node, "anyOf"))
        types = sorted(str(one.get("type")) for one in options)
        if types not in (["integer", "string"], ["integer", "number"]) or any("enum" in o for o in options):
            raise self._refusal("the only unions that a CRD has are `X | None` and `int | str`")
        schema = self.structural(_over(options[0] | options[1], node, "anyOf"))
        if "number" in types:
            return schema | {"type": "number"}
        del schema["type"]
        return schema | {"anyOf": [{"type": one} for one in types], "x-kubernetes-int-or-string": True}

    def _contents(self, schema: Object) -> Object:
        values = schema.pop("additionalProperties", None)
        if "properties" in schema:  # fields that the model does not know are pruned
            required = schema.get("required", ())
            schema["properties"] = {
                name: self._at(f".{name}").structural(field, may_be_absent=name not in required)
                for name, field in schema["properties"].items()
            }
            for field in schema["properties"].values():
                field.pop(_IS_CONDITION, None)
        elif values and isinstance(values, dict):
            schema["additionalProperties"] = self._at("[*]").structural(values)
            schema["additionalProperties"].pop(_IS_CONDITION, None)
        elif schema.get("type") == "array":
            return self._list(schema)
        elif schema.get("type", "object") == "object":
            schema[FREE_FORM] = True
        return schema

    def _list(self, schema: Object) -> Object:
        items = schema["items"] = self._at("[*]").structural(schema.get("items", {}))
        if items.pop(_IS_CONDITION, False) and _LIST_TYPE not in schema:
            schema |= {_LIST_TYPE: "map", "x-kubernetes-list-map-keys": ["type"]}
        if schema.pop("uniqueItems", False):
            if items.get("type") not in _SCALARS.values():
                raise self._refusal("a set can hold only strings, numbers or booleans")
            schema[_LIST_TYPE] = "set"
        return schema

    def _at(self, step: str) -> "_Place":
        return _Place(self.definitions, self.path + step, self.within)

    def _refusal(self, reason: str) -> UsageError:
        return UsageError(f"{self.path} cannot be expressed in a CRD: {reason}")


def _over(inner: Object, outer: Object, link: str) -> Object:
    """A field's own keywords beat those of its type, but the rules of both hold."""
    rules = [*inner.get(RULES, ()), *outer.get(RULES, ())]
    own = {key: value for key, value in outer.items() if key != link}
    return inner | own | ({RULES: rules} if rules else {})


def _with_inner_defaults(value: Any, schema: Object) -> Any:
    """The server checks a default against the rules just as it is written."""
    if isinstance(value, list):
        return [_with_inner_defaults(item, schema.get("items", {})) for item in value]
    if not isinstance(value, dict):
        return value
    fields, others = schema.get("properties", {}), schema.get("additionalProperties", {})
    defaults = {name: field["default"] for name, field in fields.items() if "default" in field}
    return defaults | {name: _with_inner_defaults(v, fields.get(name, others)) for name, v in value.items()}


def _why_not(node: Object) -> str | None:
    if "prefixItems" in node:
        return "it is a tuple; use a list or a Model"
    if "oneOf" in node:
        return "it is a union of models; use one Model with optional fields, and a Rule"
    if node.get("type") == "null":
        return "it can only be None"
    if "enum" in node and not _type_of(node["enum"]):
        return "its choices are not all strings, or all numbers"
    return node.get(_REFUSED)


def _type_of(choices: Sequence[object]) -> str | None:
    types = {_SCALARS.get(type(choice)) for choice in choices if choice is not None}
    return types.pop() if len(types) == 1 else None


def _in_openapi_terms(node: Object) -> Object:
    """OpenAPI 3.0 speaks an older JSON Schema."""
    schema = {key: value for key, value in node.items() if key not in _DROPPED and value is not None}
    if "const" in schema:
        schema["enum"] = [schema.pop("const")]
    if "enum" in schema:
        schema |= {"type": _type_of(schema["enum"])} | ({"nullable": True} if None in schema["enum"] else {})
    for exclusive, limit in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if exclusive in schema:
            schema |= {limit: schema[exclusive], exclusive: True}
    name = schema.pop("format", "")
    if (name := _FORMAT_NAMES.get(name, name)) in _FORMATS:
        schema["format"] = name
    if node.get("examples"):
        schema["example"] = node["examples"][0]
    return schema
