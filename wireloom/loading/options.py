"""The fields of a settings model as flags and variables, for the runtime and for operators alike."""

import dataclasses
import enum
import inspect
import os
import re
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeAlias, TypeVar, Union, get_args, get_origin

import orjson
from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails, to_json, to_jsonable_python

from ..model.errors import UsageError
from ..model.typed.models import SECRETS
from ..settings import Flag, Group

G = TypeVar("G", bound=Group)

Flags: TypeAlias = Mapping[str, str | bool | Sequence[str]]  # those that were given, by field name

_PLACEHOLDERS = {int: "N", float: "NUMBER"}
_EXPECTED = {  # by the type of pydantic's error
    "bool_parsing": "true or false",
    "finite_number": "a finite number",
    "float_parsing": "a number",
    "greater_than_equal": "{ge:g} or more",
    "int_parsing": "a whole number",
    "less_than_equal": "{le:g} or less",
    "literal_error": "{expected}",
    "string_too_short": "a value that is not empty",
    "too_short": "at least one value",
}


@dataclass(frozen=True)
class Option:
    """One field of a settings model: its flag, its variable, its help, and how its text is read."""

    name: str
    field: FieldInfo

    @property
    def flag(self) -> str:
        return f"--{self.name.strip('_').replace('_', '-').lower()}"

    @property
    def variable(self) -> str:
        return f"WIRELOOM_{self.name.strip('_').upper()}"

    @property
    def spellings(self) -> tuple[str, ...]:
        return (self.flag, f"--no-{self.flag[2:]}") if self.shape == "switch" else (self.flag,)

    @cached_property
    def shape(self) -> Literal["switch", "list", "value"]:
        types = [one for one in _alternatives(self.field.annotation) if one is not NoneType]
        return "switch" if types == [bool] else "list" if all(map(_is_list, types)) else "value"

    @cached_property
    def takes(self) -> list[Any]:
        """The types that the text after one flag may stand for."""
        types = list(_alternatives(self.field.annotation))
        if self.shape != "list":
            return types
        return [item for one in types for part in get_args(one)[:1] for item in _alternatives(part)]

    @cached_property
    def choices(self) -> dict[str, Any]:
        values = [value for one in self.takes if get_origin(one) is Literal for value in get_args(one)]
        values += [member for one in self.takes if _is_a(one, enum.Enum) for member in one]
        return {str(getattr(value, "value", value)): value for value in values}

    @property
    def takes_json(self) -> bool:
        return any(
            _is_a(one, (BaseModel, Mapping)) or _is_list(one) or dataclasses.is_dataclass(one)
            for one in self.takes
        )

    @property
    def is_secret(self) -> bool:
        return not self.field.repr or _contains_secret(self.field.annotation, set())

    @property
    def hints(self) -> Flag:
        return next((extra for extra in self.field.metadata if isinstance(extra, Flag)), Flag())

    @property
    def placeholder(self) -> str:
        by_type = next((text for one, text in _PLACEHOLDERS.items() if one in self.takes), "TEXT")
        return self.hints.placeholder or ("JSON" if self.takes_json else "|".join(self.choices) or by_type)

    @property
    def description(self) -> str:
        return f"{self.field.description or ''}{' Repeatable.' if self.shape == 'list' else ''}".strip()

    @property
    def default(self) -> str:
        """As one would type it, or empty if there is none to show."""
        if self.is_secret or self.field.is_required() or self.field.default_factory:
            return ""
        match to_jsonable_python(self.field.default, fallback=str):
            case bool(value):
                return "on" if value else "off"
            case None | []:
                return ""
            case list(values) if self.hints.separator:
                return self.hints.separator.join(values)
            case value:
                return value if isinstance(value, str) else to_json(value).decode()

    @property
    def help(self) -> str:
        note = "required" if self.field.is_required() else self.default and f"default: {self.default}"
        return f"{self.description}  [{'; '.join(filter(None, [self.variable, note]))}]".lstrip()

    def complaint(self, problem: ErrorDetails, reason: str, *, from_flag: bool) -> str:
        """The message for a value that pydantic has refused. It never shows a secret."""
        inner = problem["loc"][1:]
        if problem["type"] == "missing" and not inner:
            return f"{self.flag} is required: give it, or set {self.variable}"
        source = self.flag if from_flag else f"{self.variable} (the variable of {self.flag})"
        value = "" if self.is_secret else f" {problem['input']!r}"
        if self.takes_json and problem["type"] in ("dict_type", "model_type", "dataclass_type"):
            reason = "give a JSON object"
        where = f", at {'.'.join(map(str, inner))}" if inner and self.takes_json else ""
        return f"bad value{value} for {source}{where}: {reason}"

    def parse(self, given: str | bool | Sequence[str]) -> Any:
        """Convert what pydantic cannot: JSON, choices and lines. Bad text is left for it to refuse."""
        if isinstance(given, bool):
            return given
        if self.shape != "list":
            return self._parse_one(str(given))
        texts = [given] if isinstance(given, str) else given
        if len(texts) == 1 and isinstance(array := _json_or_text(texts[0]), list):
            return array
        lines = filter(None, map(str.strip, given.split("\n"))) if isinstance(given, str) else given
        return [self._parse_one(line) for line in lines]

    def _parse_one(self, text: str) -> Any:
        if text == "null" and NoneType in self.takes and str not in self.takes:
            return None
        return _json_or_text(text) if self.takes_json else self.choices.get(text, text)


def options_of(model: type[BaseModel] | None) -> list[Option]:
    return [Option(name, field) for name, field in model.model_fields.items()] if model else []


def settings_of(group: type[Group]) -> list[Option]:
    """The options of one of the runtime's groups, in the order of its bases. Pydantic's is the reverse."""
    names = dict.fromkeys(name for base in group.__mro__ for name in inspect.get_annotations(base))
    return [Option(name, group.model_fields[name]) for name in names if name in group.model_fields]


def read_group(group: type[G], flags: Mapping[str, Any]) -> G:
    """One of the runtime's groups, which reads its variables itself. A flag beats its variable."""
    given = {name: flags[name] for name in group.model_fields if flags.get(name) not in (None, [])}
    try:
        return group(**given)
    except ValidationError as error:
        problem = error.errors()[0]
    option = Option(name := str(problem["loc"][0]), group.model_fields[name])
    expected = _EXPECTED.get(problem["type"], option.hints.expects).format(**problem.get("ctx", {}))
    reason = f"give {expected}" if expected else problem["msg"].removeprefix("Value error, ")
    raise UsageError(option.complaint(problem, reason, from_flag=name in given))


def read_settings(model: type[BaseModel], flags: Flags) -> BaseModel:
    """An operator's settings. A flag beats its variable, and an empty variable counts as unset."""
    options = {option.name: option for option in options_of(model)}
    variables = {name: text for name, option in options.items() if (text := os.environ.get(option.variable))}
    given = {name: flags.get(name, variables.get(name)) for name in options if name in {*flags, *variables}}
    values = {name: options[name].parse(text) for name, text in given.items() if text is not None}
    try:
        return model.model_validate(values, strict=False, by_name=True, by_alias=False)
    except ValidationError as error:
        problem = error.errors()[0]
    reason = problem["msg"].removeprefix("Value error, ").removeprefix("Assertion failed, ")
    for secret in _texts_in([value for name, value in values.items() if options[name].is_secret]):
        reason = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", reason)  # a validator may quote it
    if problem["loc"] and (option := options.get(str(problem["loc"][0]))):
        raise UsageError(option.complaint(problem, reason, from_flag=option.name in flags))
    named = [name for name in options if re.search(rf"\b{name}\b", reason)] or values or options
    raise UsageError(f"bad settings in {', '.join(options[name].flag for name in named)}: {reason}")


def _alternatives(annotation: Any) -> Iterator[Any]:
    if get_origin(annotation) is Annotated:
        yield from _alternatives(get_args(annotation)[0])
    elif get_origin(annotation) in (Union, UnionType):
        for one in get_args(annotation):
            yield from _alternatives(one)
    else:
        yield annotation


def _is_a(annotation: Any, bases: type | tuple[type, ...]) -> bool:
    origin = get_origin(annotation) or annotation
    return isinstance(origin, type) and issubclass(origin, bases)


def _is_list(annotation: Any) -> bool:
    return _is_a(annotation, (Sequence, Set)) and not _is_a(annotation, (str, bytes))


def _contains_secret(annotation: Any, seen: set[int]) -> bool:
    if id(annotation) in seen:
        return False
    seen.add(id(annotation))
    fields = annotation.model_fields.values() if _is_a(annotation, BaseModel) else ()
    parts = [*get_args(annotation), *(field.annotation for field in fields)]
    return _is_a(annotation, SECRETS) or any(_contains_secret(part, seen) for part in parts)


def _json_or_text(text: str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return text


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(part)
    elif isinstance(value, str) and value:
        yield value
