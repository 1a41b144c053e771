"""The parts that typed objects are made of."""

import functools
from collections import deque
from collections.abc import Callable, Iterator, Mapping, MutableSequence, Sequence, Set
from contextlib import suppress
from datetime import datetime
from types import MappingProxyType, NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Self, Union, get_args, get_origin

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NaiveDatetime,
    Secret,
    SecretBytes,
    SecretStr,
    SerializationInfo,
    SerializerFunctionWrapHandler,
    ValidationInfo,
    model_serializer,
    model_validator,
)
from pydantic.fields import FieldInfo
from pydantic_core import PydanticSerializationError, PydanticUndefined

from ..errors import UsageError
from ..objects import Object
from . import values

SECRETS = (SecretStr, SecretBytes, Secret)  # the types whose values pydantic hides
# The validation context of what a server has sent, and so can store. Authors' validators see it too.
STORED: Mapping[str, Any] = MappingProxyType({})
_WRITE = "wireloom.write"


def _camel_case(name: str) -> str:
    """Pydantic's own also changes what follows a digit, as in `ipv4Address` from `ipv4address`."""
    first, *rest = name.rstrip("_").split("_")
    return first + "".join(word[:1].upper() + word[1:] for word in rest)


class Model(BaseModel):
    """A part of a Resource, such as its spec. It keeps the fields that it does not know.

    `snake_case` is `snakeCase` in the cluster. Give any other spelling with `Field(alias="snake-case")`.
    """

    model_config = ConfigDict(
        extra="allow",
        alias_generator=_camel_case,
        validate_by_name=True,
        serialize_by_alias=True,
        hide_input_in_errors=True,
        protected_namespaces=(),
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        for name, field in cls.model_fields.items():
            for part in _classes_in(field.annotation):
                if issubclass(part, SECRETS):
                    raise UsageError(
                        f"{cls.__name__}.{name} would be written back as asterisks: "
                        "make it a str, and give the Resource sensitive=True or secret_fields="
                    )
                if issubclass(part, BaseModel) and not issubclass(part, Model):
                    raise UsageError(
                        f"{cls.__name__}.{name} would drop the fields that {part.__name__} does not know: "
                        f"derive {part.__name__} from wireloom.Model"
                    )

    @model_validator(mode="before")
    @classmethod
    def _sort_sets_given_for_lists(cls, given: Any, info: ValidationInfo) -> Any:
        """Pydantic would keep the set's order, which differs between processes."""
        if info.context is STORED or not isinstance(given, dict):
            return given
        lists = _traits(cls).lists
        return given | {name: values.without_sets(given[name]) for name in lists & given.keys()}

    @model_validator(mode="after")
    def _refuse_what_cannot_be_stored(self, info: ValidationInfo) -> Self:
        if info.context is STORED:
            return self
        traits = _traits(type(self))
        for name, value in (self.__dict__ | (self.model_extra or {})).items():
            if type(value) in values.HARMLESS or name not in self.model_fields_set:
                continue
            free_form = name not in traits.typed
            for leaf, why in values.flaws(value, free_form=free_form, naive_times=name not in traits.zoned):
                with suppress(PydanticSerializationError):
                    dumped = self.model_dump(mode="json", include={name}, warnings=False)
                    if not values.is_sent_unchanged(leaf, dumped):
                        continue
                raise ValueError(f"{name} {why}")
        return self

    @model_serializer(mode="wrap")
    def _only_what_is_said(self, dump: SerializerFunctionWrapHandler, info: SerializationInfo):  # type: ignore[no-untyped-def]
        """Leave out untouched defaults. `exclude_unset` would also lose what was appended to one."""
        data = dump(self)
        if not info.mode_is_json():
            return data
        write: _Write | None = info.context.get(_WRITE) if isinstance(info.context, dict) else None
        fields, by_alias = type(self).model_fields, info.by_alias is not False
        for name, value in (self.__dict__ | (self.model_extra or {})).items():
            field = fields.get(name)
            if (key := (field and by_alias and field.serialization_alias) or name) not in data:
                continue
            is_null = data[key] is None and not isinstance(value, float)  # Pydantic makes a null of NaN.
            if write and field and self._goes_unsaid(name, field, is_null and not write.keep_nulls):
                del data[key]
            elif type(value) not in values.HARMLESS:
                data[key] = values.in_order(value, data[key])
                if write:
                    write.check(self, name, value, data[key])
        return self._type_fields() | data if write else data

    def _goes_unsaid(self, name: str, field: FieldInfo, is_null: bool) -> bool:
        if name in self.model_fields_set and not is_null:
            return False
        value = getattr(self, name)
        if value == _default_maker(field)(self.__dict__):
            return True
        # A null must be said where absent would mean a default, or be refused.
        is_meant = field.default not in (None, PydanticUndefined) or admits_none(field.annotation)
        return is_null and not (value is None and is_meant)

    def _type_fields(self) -> Object:
        return {}


@functools.lru_cache(maxsize=4096)
def _default_maker(field: FieldInfo) -> Callable[[Object], Any]:
    """It takes the model's values. `get_default` would inspect a factory's signature at each call."""
    factory: Callable[..., Any] | None = field.default_factory
    if factory is None:
        return lambda values: field.default
    return factory if field.default_factory_takes_validated_data else lambda values: factory()


class _Write(NamedTuple):
    """What `to_json` shares with the serializers. Pydantic would wrap an error that a serializer raised."""

    keep_nulls: bool
    problems: list[str]

    def check(self, model: Model, name: str, value: Any, dumped: Any) -> None:
        """An assignment is not validated, and a server would take NaN for a null, or round an integer."""
        for leaf, why in values.flaws(value, free_form=True, naive_times=True):
            if values.is_sent_unchanged(leaf, dumped):
                self.problems.append(f"{type(model).__name__}.{name} {why}")


def to_json(model: Model, *, keep_nulls: bool) -> Object:
    """What was read or set. In a merge patch a null removes its field; elsewhere most are left out."""
    write = _Write(keep_nulls, [])
    # The server checks the values, and a warning here could quote a secret one.
    data = model.model_dump(mode="json", context={_WRITE: write}, warnings=False)
    if write.problems:
        raise UsageError(write.problems[0])
    return data


class _Traits(NamedTuple):
    """Names of a model's fields."""

    typed: set[str]  # with no free-form part
    zoned: set[str]  # whose times need a zone
    lists: set[str]  # that hold lists and no sets, by alias too


@functools.cache
def _traits(model: type[Model]) -> _Traits:
    traits = _Traits(set(), set(), set())
    for name, field in model.model_fields.items():
        classes = set(_classes_in(field.annotation))
        if classes & {Any, object}:
            continue
        traits.typed.add(name)
        if NaiveDatetime not in classes:
            traits.zoned.add(name)
        has_lists = classes & {list, tuple, deque, Sequence, MutableSequence}
        if has_lists and not any(issubclass(one, Set | Model) for one in classes):
            traits.lists.update({name, field.alias or name})
    return traits


def admits_none(annotation: Any) -> bool:
    if hasattr(annotation, "__value__"):  # an alias that `type` has made
        return admits_none(annotation.__value__)
    if get_origin(annotation) in (Union, UnionType, Literal, Annotated):
        return any(map(admits_none, get_args(annotation)))
    return any(annotation is one for one in (None, NoneType, Any, object))


def has_path(annotation: Any, path: str) -> bool:
    """Whether a dotted path, in the cluster's spelling, can lead to a field."""
    step, _, rest = path.partition(".")
    if (
        not step
        or annotation is Any
        or any(get_origin(one) is dict for one in (annotation, *get_args(annotation)))
    ):
        return True
    models = (one for one in _classes_in(annotation) if issubclass(one, Model))
    fields = (field for model in models for field in model.model_fields.values() if field.alias == step)
    return any(has_path(field.annotation, rest) for field in fields)


def _classes_in(annotation: Any, aliases: tuple[Any, ...] = ()) -> Iterator[type]:
    if isinstance(origin := get_origin(annotation) or annotation, type):
        yield origin
    elif hasattr(origin, "__value__") and origin not in aliases:  # an alias that `type` has made
        yield from _classes_in(origin.__value__, (*aliases, origin))
    for argument in get_args(annotation):
        yield from _classes_in(argument, aliases)


class Metadata(Model):
    """What is absent is empty."""

    name: str = ""
    generate_name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    labels: dict[str, str] = Field(default_factory=dict)
    annotations: dict[str, str] = Field(default_factory=dict)
    finalizers: list[str] = Field(default_factory=list)
    owner_references: list[Object] = Field(default_factory=list)
