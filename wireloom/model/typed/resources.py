"""Typed objects."""

import dataclasses
import re
import types
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Literal, Self, TypeAlias, TypeVar

from pydantic import GetJsonSchemaHandler, ValidationError
from pydantic_core import CoreSchema

from ..errors import InvalidObject, UsageError
from ..kinds import Kind
from ..objects import Object, trimmed
from . import official
from .models import STORED, Metadata, Model, has_path, to_json

RULES = "x-kubernetes-validations"
_PROBLEMS_SHOWN = 3
_VERSION = re.compile(r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?")


@dataclass(frozen=True)
class Column:
    """A column of `kubectl get`. `path` is a JSONPath such as `.spec.size`; a `wide` one needs `-o wide`."""

    name: str
    path: str
    _: KW_ONLY
    type: Literal["string", "integer", "number", "boolean", "date"] | None = None  # default: the field's
    description: str = ""
    wide: bool = False


@dataclass(frozen=True)
class Rule:
    """A CEL rule for the API server to check, as in `Annotated[str, Rule("self == oldSelf")]`."""

    rule: str
    _: KW_ONLY
    message: str = ""
    field_path: str = ""

    def _as_json(self) -> Object:
        parts = {"rule": self.rule, "message": self.message, "fieldPath": self.field_path}
        return {name: value for name, value in parts.items() if value}

    def __get_pydantic_json_schema__(self, core: CoreSchema, handler: GetJsonSchemaHandler) -> Object:
        schema = handler(core)
        return {**schema, RULES: [*schema.get(RULES, ()), self._as_json()]}


@dataclass(frozen=True, kw_only=True)
class Definition:
    """What a Resource's CRD says besides its fields."""

    previous_versions: tuple[str, ...]
    scope: Literal["Namespaced", "Cluster"]
    short_names: tuple[str, ...]
    categories: tuple[str, ...]
    columns: tuple[Column, ...]
    rules: tuple[Rule, ...]
    crd: bool


class Resource(Model):
    """A kind whose objects are typed. It goes wherever a Kind does.

        class Widget(Resource, api_version="example.com/v1", short_names=["wd"]):
            spec: WidgetSpec

    `kind` is the class's name unless given. With `crd=False` its CRD is someone else's to install.
    Its CRD also serves `previous_versions`, such as `["v1alpha1"]`, which must have had the same fields.
    """

    __wireloom_kind__: ClassVar[Kind]
    __wireloom_definition__: ClassVar[Definition]

    metadata: Metadata

    def __init_subclass__(
        cls,
        *,
        api_version: str = "",
        previous_versions: Sequence[str] = (),
        kind: str = "",
        plural: str = "",
        scope: Literal["Namespaced", "Cluster"] = "Namespaced",
        short_names: Sequence[str] = (),
        categories: Sequence[str] = (),
        columns: Sequence[Column] = (),
        rules: Sequence[Rule] = (),
        sensitive: bool = False,
        secret_fields: Sequence[str] = (),
        crd: bool = True,
    ) -> None:
        super().__init_subclass__()
        if not api_version:  # a base for others, or the same kind as its own base
            options = (kind, plural, short_names, categories, columns, rules, sensitive, secret_fields)
            if any(options) or previous_versions or scope != "Namespaced" or not crd:
                raise UsageError(
                    f"{cls.__name__} has class keywords, which are not inherited: add api_version="
                )
            return
        if scope not in ("Namespaced", "Cluster"):
            raise UsageError(f'{cls.__name__}: scope must be "Namespaced" or "Cluster", not {scope!r}')
        cls.__wireloom_kind__ = Kind(
            api_version, kind or cls.__name__, sensitive=sensitive, secret_fields=secret_fields, plural=plural
        )
        cls.__wireloom_definition__ = Definition(
            previous_versions=_previous_versions(cls.__name__, api_version, previous_versions),
            scope=scope,
            short_names=(short_names,) if isinstance(short_names, str) else tuple(short_names),
            categories=(categories,) if isinstance(categories, str) else tuple(categories),
            columns=tuple(columns),
            rules=tuple(rules),
            crd=crd,
        )

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        super().__pydantic_init_subclass__(**options)
        for path in as_kind(cls).secret_fields if options.get("secret_fields") else ():
            if cls.__pydantic_fields_complete__ and not has_path(cls, path):
                raise UsageError(
                    f"{cls.__name__} has no field {path!r}: spell secret_fields as the cluster does"
                )

    @classmethod
    def narrowed(
        cls, *, namespaces: Sequence[str] = (), labels: str | Mapping[str, str] = "", fields: str = ""
    ) -> type[Self]:
        """The same kind, watched, cached and authorised only so far."""
        scope: dict[str, Any] = {"namespaces": namespaces, "labels": labels, "fields": fields}
        kind = dataclasses.replace(as_kind(cls), **{name: value for name, value in scope.items() if value})
        members = {"__module__": cls.__module__, "__doc__": cls.__doc__}
        narrow: type[Self] = types.new_class(
            cls.__name__, (cls,), exec_body=lambda body: body.update(members)
        )
        narrow.__wireloom_kind__ = kind
        return narrow

    def _type_fields(self) -> Object:
        kind = as_kind(type(self))
        return {"apiVersion": kind.api_version, "kind": kind.kind}


def _previous_versions(name: str, api_version: str, given: Sequence[str]) -> tuple[str, ...]:
    current = api_version.rpartition("/")[2]
    versions = tuple(dict.fromkeys([given] if isinstance(given, str) else given))
    for version in versions:
        if version == current or not (isinstance(version, str) and _VERSION.fullmatch(version)):
            raise UsageError(
                f"{name}: previous_versions= has {version!r}: give versions other than {current}, "
                'without their group, as in ["v1alpha1"]'
            )
    return versions


R = TypeVar("R", bound=Resource)
KindLike: TypeAlias = Kind | type[Resource]
ObjectLike: TypeAlias = Object | Resource | official.OfficialModel


def as_kind(kind: object, *, where: str = "this") -> Kind:
    if kind is Kind.ANY:
        raise UsageError(f"{where} cannot take Kind.ANY, which is only for owns=: name the kind")
    if isinstance(kind, Kind):
        return kind
    if not (isinstance(kind, type) and issubclass(kind, Resource)):
        raise UsageError(
            f'{where} takes a Kind, such as Kind("v1", "ConfigMap"), or a Resource, not {kind!r}'
        )
    if not hasattr(kind, "__wireloom_kind__"):
        name = kind.__name__
        raise UsageError(f'{name} names no kind: write class {name}(Resource, api_version="example.com/v1")')
    return kind.__wireloom_kind__


def as_object(obj: ObjectLike) -> Object:
    """Official models deeper in a dict than its metadata stay as they are until it is sent."""
    if isinstance(obj, Resource):
        return to_json(obj, keep_nulls=False)
    if official.is_model(obj):
        return official.as_object(obj)
    if isinstance(obj, dict) and official.is_model(obj.get("metadata")):
        return trimmed(obj | {"metadata": official.plain(obj["metadata"])})
    return obj


def typed(kind: object, obj: Object) -> Any:
    """`obj` as an instance of `kind` if that is a Resource, and otherwise as it is."""
    if not (isinstance(kind, type) and issubclass(kind, Resource)):
        return obj
    try:
        return kind.model_validate(obj, by_alias=True, by_name=False, context=STORED)
    except ValidationError as error:
        problems = [f"{_path(one['loc'])}: {one['msg']}" for one in error.errors(include_input=False)]
    more = len(problems) - _PROBLEMS_SHOWN
    raise invalid(obj, "; ".join(problems[:_PROBLEMS_SHOWN]) + (f"; and {more} more" if more > 0 else ""))


def invalid(obj: Object, problem: str) -> InvalidObject:
    name = "/".join(filter(None, (obj["metadata"].get("namespace"), obj["metadata"].get("name"))))
    return InvalidObject(f"{obj['kind']} {name} is invalid: {problem}", obj=obj)


def _path(steps: Sequence[int | str]) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).lstrip(".") or "it"
