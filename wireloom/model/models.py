"""The parts that typed objects are made of."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any, get_args, get_origin

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    Secret,
    SecretBytes,
    SecretStr,
    SerializationInfo,
    SerializerFunctionWrapHandler,
    model_serializer,
)
from pydantic_core import PydanticUndefined

from .errors import UsageError
from .objects import Object

SECRETS = (SecretStr, SecretBytes, Secret)  # the types whose values pydantic hides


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

    @model_serializer(mode="wrap")
    def _only_what_is_said(self, dump: SerializerFunctionWrapHandler, info: SerializationInfo):  # type: ignore[no-untyped-def]
        """Leave out untouched defaults. `exclude_unset` would also lose what was appended to one."""
        data = dump(self)
        if not isinstance(info.context, Mapping) or "keep_nulls" not in info.context:
            return data
        for name, field in type(self).model_fields.items():
            key = field.serialization_alias or name
            is_null = data.get(key) is None and not info.context["keep_nulls"]
            if is_null or name not in self.model_fields_set:
                default = field.get_default(call_default_factory=True, validated_data=self.__dict__)
                # A null that overrides a default must be said, or the server would fill that in.
                overrides = field.default not in (None, PydanticUndefined) and getattr(self, name) is None
                if getattr(self, name) == default or (is_null and not overrides):
                    data.pop(key, None)
        return self._type_fields() | data

    def _type_fields(self) -> Object:
        return {}


def to_json(model: Model, *, keep_nulls: bool) -> Object:
    """What was read or set. In a merge patch a null removes its field; elsewhere it is left out."""
    # The server checks the values, and a warning here could quote a secret one.
    return model.model_dump(mode="json", context={"keep_nulls": keep_nulls}, warnings=False)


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


def _classes_in(annotation: Any) -> Iterator[type]:
    if isinstance(annotation, type) and not get_args(annotation):
        yield annotation
    for argument in get_args(annotation):
        yield from _classes_in(argument)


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
