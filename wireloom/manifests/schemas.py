"""From a model to the structural schema that a CRD needs, by way of pydantic's JSON Schema."""

import enum
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field, PydanticUserError, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema, to_jsonable_python

from ..model.errors import UsageError
from ..model.objects import Object
from ..model.typed.conditions import Condition
from ..model.typed.models import Metadata, Model, admits_none, to_json
from ..model.typed.resources import RULES, Resource
from ..model.typed.values import INT64, in_order
from .patterns import for_go

FREE_FORM = "x-kubernetes-preserve-unknown-fields"
_LIST_TYPE = "x-kubernetes-list-type"
# Notes from the first pass to the second.
_REFUSED, _IS_CONDITION = "wireloom-refused", "wireloom-condition"
_NULL_IS_A_VALUE, _BEYOND_FORMAT = "wireloom-null", "wireloom-beyond-format"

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
# A pattern for what pydantic's type accepts and the server's format does not.
_ALSO_VALID = {
    "base64": "^$",
    "email": "@",
    "uri": "^[a-z][a-z0-9+.-]*:",  # Go refuses a bare % and some hosts.
    **dict.fromkeys(("ipv6", "ipv6network", "ipvanynetwork"), "^[0-9a-f:.]+%."),  # with a zone
}
_NAIVE_TIME = r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?$"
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
        if "properties" in result:  # A model may have given a schema of its own.
            self._describe_fields(result, schema)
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

    def _describe_fields(self, result: Object, schema: core_schema.ModelSchema) -> None:
        model, fields = schema["cls"], result["properties"]
        names = [field.serialization_alias or name for name, field in model.model_fields.items()]
        for key, (name, field) in zip(names, model.model_fields.items(), strict=True):
            if (field.validation_alias or name) != key or names.count(key) > 1:
                fields[key] = {_REFUSED: "it needs one name of its own, for reading and writing: use alias="}
            elif key in fields:
                _describe_field(fields[key], field, model)
        inner: Any = schema
        while "schema" in inner:  # Validators wrap the fields.
            inner = inner["schema"]
        for computed in inner.get("computed_fields", ()):  # They are written, so the server must know them.
            key = computed.get("alias", computed["property_name"])
            fields[key] = self.generate_inner(computed["return_schema"]) | {_NULL_IS_A_VALUE: True}

    def generate_inner(self, schema: Any) -> Object:
        result = super().generate_inner(schema)
        # A format that an author has put on a str is meant as a limit, and stays one.
        if (name := result.get("format")) in _ALSO_VALID and (name == "base64" or not _is_str(schema)):
            result = result | {_BEYOND_FORMAT: _ALSO_VALID[name]}
        if name == "base64":  # The limits are on what it decodes to.
            result = {key: value for key, value in result.items() if key not in ("minLength", "maxLength")}
        return self._with_written_form(result, schema.get("serialization", {}))

    def _with_written_form(self, read: Object, serializer: Object) -> Object:
        """A serializer of the author's may write another type than the field has."""
        module = getattr(serializer.get("function"), "__module__", None) or ""
        if "return_schema" not in serializer or module.startswith(("pydantic", Model.__module__)):
            return read
        options, written = read.get("anyOf", [read]), self.generate_inner(serializer["return_schema"])
        types = {self.resolve_ref_schema(one).get("type") for one in options}
        others = [one for one in written.get("anyOf", [written]) if one.get("type") not in {*types, None}]
        if not others or None in types:
            return read
        return (read if "anyOf" in read else {}) | {"anyOf": [*options, *others]}

    def str_schema(self, schema: core_schema.StringSchema) -> Object:
        result = super().str_schema(schema)
        if "pattern" in schema:
            is_python = schema.get("regex_engine", self._config.regex_engine) == "python-re"
            try:
                result["pattern"] = for_go(schema["pattern"], is_python=is_python)
            except ValueError as lacking:
                return {_REFUSED: f"Go's patterns cannot have {lacking}; check it in a validator"}
        return result

    def bytes_schema(self, schema: core_schema.BytesSchema) -> Object:
        result = super().bytes_schema(schema)
        if "minLength" in result:  # The server counts characters, each of up to four bytes.
            result["minLength"] = math.ceil(result["minLength"] / 4)
        if result["format"] != "binary" or self._config.ser_json_bytes != "utf8":
            result.pop("maxLength", None)
        return result

    def datetime_schema(self, schema: core_schema.DatetimeSchema) -> Object:
        if schema.get("tz_constraint") == "naive":  # The server's date-time needs a zone.
            return {"type": "string", "pattern": _NAIVE_TIME}
        return super().datetime_schema(schema)

    def enum_schema(self, schema: core_schema.EnumSchema) -> Object:
        result = super().enum_schema(schema)
        if issubclass(schema["cls"], enum.Flag):  # Its members combine.
            del result["enum"]
        return result

    def decimal_schema(self, schema: core_schema.DecimalSchema) -> Object:
        return {_REFUSED: "a Decimal is a number or a string, and a CRD has no such union; use float or str"}

    def json_schema(self, schema: core_schema.JsonSchema) -> Object:
        return {_REFUSED: "Json is read as a string but written parsed; use str"}

    def dict_schema(self, schema: core_schema.DictSchema) -> Object:
        keys = self.resolve_ref_schema(self.generate_inner(schema.get("keys_schema", {"type": "any"})))
        if keys and keys.get("type") != "string":
            return {_REFUSED: "its keys are not strings"}
        return super().dict_schema({**schema, "keys_schema": core_schema.str_schema()})

    def encode_default(self, dft: Any) -> Any:
        try:
            return _as_sent(dft)
        except (UnicodeDecodeError, UsageError):  # `_describe_field` tries again, with the field's type.
            return None

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Object:
        return {_REFUSED: "its type has no form in JSON"}


def _is_str(schema: Object) -> bool:
    return _is_str(schema["schema"]) if "schema" in schema else schema.get("type") == "str"


def _describe_field(schema: Object, field: FieldInfo, model: type[Model]) -> None:
    if field.default is not None and admits_none(field.annotation):
        schema[_NULL_IS_A_VALUE] = True
    if field.examples:
        schema["examples"] = _as_sent(field.examples)
    if "default" not in schema or field.default is None:
        return
    annotation: Any = Annotated[field.annotation, *field.metadata] if field.metadata else field.annotation
    options = {name: value for name, value in model.model_config.items() if name != "json_schema_extra"}
    options["use_attribute_docstrings"] = False  # Pydantic would search each frame's source for this class.
    alone = create_model(
        "Default", __base__=Model, __cls_kwargs__=options, it=(annotation, Field(alias="it"))
    )
    try:
        sent = to_json(alone.model_construct(it=field.default), keep_nulls=False)
        again = to_json(alone.model_validate(sent, strict=False), keep_nulls=False)
    except (ValidationError, UsageError):
        # Pydantic does not check a default, and the server does. So it is left for the model to fill in.
        del schema["default"]
    except Exception:  # An author's validator or serializer needs the model's other fields.
        return
    else:  # A default may be given in another form than is written, as 30 for a timedelta.
        schema["default"] = sent["it"] if type(sent["it"]) is type(again["it"]) else again["it"]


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
        return to_jsonable_python({name: _as_sent(part) for name, part in value.items()})
    if isinstance(value, list | tuple):
        return [_as_sent(part) for part in value]
    return in_order(value, to_jsonable_python(value))


@dataclass(frozen=True)
class _Place:
    """Converts the JSON Schema of the field at `path` to a structural one. `within` detects recursion."""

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
        if schema.pop(_NULL_IS_A_VALUE, False) and "type" not in schema:
            schema["nullable"] = True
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
        means_absent = may_be_absent and node.get("default") is None and _NULL_IS_A_VALUE not in node
        if len(options) < len(node["anyOf"]) and not means_absent:
            node = {**node, "nullable": True}
        if len(options) == 1:
            return self.structural(_over(options[0], node, "anyOf"))
        options = sorted(map(self._resolved, options), key=lambda one: str(one.get("type")))
        if reason := next((one[_REFUSED] for one in options if _REFUSED in one), None):
            raise self._refusal(reason)
        types = [one.get("type") for one in options]
        if types not in (["integer", "string"], ["integer", "number"]) or _choices(options[0]):
            raise self._refusal("the only unions that a CRD has are `X | None` and `int | str`")
        whole, other = options
        if "number" in types:  # Only the limits that both have hold for every value.
            shared = {key: value for key, value in whole.items() if other.get(key) == value}
            return self.structural(_over(shared | {"type": "number"}, node, "anyOf"))
        schema = self.structural(_over(whole | _for_strings_only(other), node, "anyOf"))
        del schema["type"]
        return schema | {"anyOf": [{"type": one} for one in types], "x-kubernetes-int-or-string": True}

    def _resolved(self, node: Object) -> Object:
        return (
            _over(self.definitions[node["$ref"].rpartition("/")[2]], node, "$ref") if "$ref" in node else node
        )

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
            if values and isinstance(values, dict):  # The model has declared the type of its other fields.
                schema[FREE_FORM] = True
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
            if not items.get("nullable"):  # A server's sets cannot hold a null.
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


def _choices(node: Object) -> list[Any]:
    return [node["const"]] if "const" in node else list(node.get("enum", ()))


def _for_strings_only(node: Object) -> Object:
    """For the str of `int | str`. An enum would refuse each int, and the union has taken `anyOf`."""
    left_out = {"const", "enum", *(("format", _BEYOND_FORMAT) if _BEYOND_FORMAT in node else ())}
    schema = {key: value for key, value in node.items() if key not in left_out}
    if choices := _choices(node):
        schema["pattern"] = f"^({'|'.join(map(re.escape, choices))})$"
    return schema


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
        schema["type"] = _type_of(schema["enum"])
        if schema.get("nullable") or None in schema["enum"]:
            # The server checks a null against `enum`, and finds it in none, but not against `anyOf`.
            choices = [one for one in schema.pop("enum") if one is not None]
            schema |= {"nullable": True, "anyOf": [{"enum": choices}]}
            if schema["type"] == "string":  # The cost of a rule is reckoned from this, or from `enum`.
                schema.setdefault("maxLength", max(map(len, choices)))
    for exclusive, limit in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if exclusive in schema:
            schema |= {limit: schema[exclusive], exclusive: True}
        if limit in schema:
            _fit_limit(schema, limit, exclusive)
    if schema.get("type") == "number":  # The server refuses 1 as a multiple of 0.1, and 1e18 as one of 2.
        schema.pop("multipleOf", None)
    name, also_valid = schema.pop("format", ""), schema.pop(_BEYOND_FORMAT, None)
    if (name := _FORMAT_NAMES.get(name, name)) in _FORMATS:
        schema |= {"anyOf": [{"format": name}, {"pattern": also_valid}]} if also_valid else {"format": name}
    if node.get("examples"):
        schema["example"] = node["examples"][0]
    return schema


def _fit_limit(schema: Object, limit: str, exclusive: str) -> None:
    """The server keeps a limit as a float, and cuts that to an int64 to compare a whole value with it."""
    value, outwards = schema[limit], math.inf if limit == "maximum" else -math.inf
    if not INT64.start <= value < INT64.stop - 1024:  # Floats of that size are 1024 apart.
        del schema[limit]
        schema.pop(exclusive, None)
    elif float(value) != value:
        schema[limit] = int(math.nextafter(value, outwards))
    elif value % 1 and value * outwards > 0 and schema.pop(exclusive, False):  # `< 0.5` would become `< 0`.
        schema[limit] = math.nextafter(value, -outwards)
