"""The records in Redis and in Lease annotations, which processes of several releases read and rewrite.

A reader ignores the fields that it does not know, and a writer keeps them. A dataclass is stored as a JSON
object, and a NamedTuple as a list, to which a later release may append. Values are not checked, so a state
or a role that a later release has added passes through. `lua/lib/records.lua` does the same in scripts.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import orjson

T = TypeVar("T")

_Builder = Callable[[Any], Any]


def decode(shape: type[T], text: str | bytes) -> T:
    """`shape` is a record's class, or a list of one. Raises ValueError or TypeError for another text."""
    record: T = _builder(shape)(orjson.loads(text))  # type: ignore[arg-type]
    return record


def encode(record: object, *, over: str | bytes | None = None) -> str:
    """`over` is the stored text that the record replaces, and whose unknown fields it takes on."""
    return orjson.dumps(_merged(record, orjson.loads(over or "null")), option=orjson.OPT_SORT_KEYS).decode()


@cache
def _builder(shape: Any) -> _Builder:
    """The function that makes a value of that type from parsed JSON."""
    origin, parameters = get_origin(shape), get_args(shape)
    if origin is UnionType:
        [inner] = (_builder(one) for one in parameters if one is not NoneType)
        return lambda value: None if value is None else inner(value)
    if origin is Mapping:
        inner = _builder(parameters[1])
        return lambda value: {name: inner(part) for name, part in dict(value).items()}
    if isinstance(origin, type):  # Lua writes an empty list as {}, which iterates alike.
        inner, collect = _builder(parameters[0]), tuple if origin is tuple else list
        return lambda value: collect(map(inner, value))
    if not _is_record(shape):
        return lambda value: value
    fields = {name: _builder(hint) for name, hint in get_type_hints(shape).items()}
    if issubclass(shape, tuple):
        return lambda value: shape(
            *(build(part) for build, part in zip(fields.values(), value, strict=False))
        )
    return lambda value: shape(
        **{name: build(value[name]) for name, build in fields.items() if name in value}
    )


def _is_record(shape: Any) -> bool:
    return dataclasses.is_dataclass(shape) or hasattr(shape, "_fields")


def _merged(value: Any, stored: Any) -> Any:
    """`value` as JSON's types, with what only `stored` has of its records."""
    known = stored if isinstance(stored, dict) else {}
    if dataclasses.is_dataclass(value):
        names = (field.name for field in dataclasses.fields(value))
        return known | {name: _merged(getattr(value, name), known.get(name)) for name in names}
    if _is_record(type(value)):  # A NamedTuple keeps its unknown items only while the rest is unchanged.
        return stored if stored and _builder(value.__class__)(stored) == value else list(value)
    if isinstance(value, Mapping):
        return {name: _merged(part, known.get(name)) for name, part in value.items()}
    if isinstance(value, list | tuple) and value and _is_record(type(value[0])):
        return _merged_list(value, stored or ())
    return value


def _merged_list(records: Sequence[Any], stored: Sequence[Any]) -> list[Any]:
    """A record that stays is written as it is stored. Several may differ only in fields that are unknown."""
    build, forms = _builder(records[0].__class__), defaultdict(list)
    for form in stored:
        forms[build(form)].append(form)
    return [form for record in dict.fromkeys(records) for form in forms[record] or [_merged(record, None)]]
