"""Python values that JSON or an API server would reorder, change or refuse."""

import dataclasses
import math
from collections import deque
from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal
from typing import Any

from pydantic_core import to_jsonable_python

from . import official

INT64 = range(-(2**63), 2**63)
HARMLESS = frozenset({str, bool, type(None)})
_SCALARS = HARMLESS | {int, float}
_COLLECTIONS = (list, tuple, set, frozenset, deque)


def in_order(value: Any, dumped: Any) -> Any:
    """`dumped`, the JSON of `value`, with each set sorted. A set's own order differs between processes."""
    # Pydantic would write an official model's Python field names, and a null for each unset field.
    if official.is_model(value):
        return to_jsonable_python(official.plain(value))
    if not isinstance(dumped, dict | list):
        return dumped
    if isinstance(value, set | frozenset) and isinstance(dumped, list):
        return sorted(map(in_order, value, dumped) if len(value) == len(dumped) else dumped, key=_rank)
    if len(parts := _parts(value)) != len(dumped):
        return dumped  # A nested Model sorts its own sets, and a custom serializer may give any shape.
    if isinstance(dumped, list):
        return list(map(in_order, parts, dumped))
    return dict(zip(dumped, map(in_order, parts, dumped.values()), strict=True))


def without_sets(value: Any) -> Any:
    """`value` with sorted lists in place of its sets."""
    if isinstance(value, set | frozenset):
        return sorted(value, key=lambda part: _rank(to_jsonable_python(part, fallback=repr)))
    if type(value) is dict:
        return {name: without_sets(part) for name, part in value.items()}
    return type(value)(map(without_sets, value)) if type(value) in (list, tuple) else value


def flaws(value: Any, *, free_form: bool, naive_times: bool) -> Iterator[tuple[Any, str]]:
    """Each part of `value` that a server cannot store as it is, and why. Nested Models are left out."""
    for leaf in _leaves(value):
        if type(leaf) in HARMLESS or (type(leaf) is int and leaf in INT64):
            continue
        if isinstance(leaf, float) and not math.isfinite(leaf):
            yield leaf, "is infinite or not a number, which JSON cannot hold"
        elif isinstance(leaf, int) and int(leaf) not in INT64 and not (free_form and _fits_a_float(leaf)):
            yield leaf, "is beyond the 64-bit integers that Kubernetes stores: make it a str"
        elif isinstance(leaf, bytes) and leaf.decode(errors="ignore").encode() != leaf:
            yield leaf, "has bytes that are not UTF-8: declare it as Base64Bytes"
        elif isinstance(leaf, datetime):
            if (offset := leaf.utcoffset()) is None and not naive_times:
                yield (
                    leaf,
                    "has no time zone: give it one, as datetime.now(UTC) does, or declare NaiveDatetime",
                )
            elif offset and offset.total_seconds() % 60:
                yield leaf, "has a time zone whose offset is not in whole minutes: convert it to UTC"


def is_sent_unchanged(leaf: Any, dumped: Any) -> bool:
    """False if a serializer of the model's has given a flawed value another form, or has left it out."""
    if isinstance(leaf, float):
        return any(
            one is None or (isinstance(one, float) and not math.isfinite(one)) for one in _leaves(dumped)
        )
    return not isinstance(leaf, bytes) and to_jsonable_python(leaf) in _leaves(dumped)


def _fits_a_float(number: int) -> bool:
    """A server keeps a larger number in free-form content as a float, and prints its shortest digits."""
    return 0 < number < 2**64 and Decimal(repr(float(number))) == number


def _rank(dumped: Any) -> tuple[int, Any]:
    if isinstance(dumped, int | float):
        return 0, dumped
    return (1, dumped) if isinstance(dumped, str) else (2, repr(dumped))


def _parts(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values())
    if isinstance(value, _COLLECTIONS):
        return list(value)
    fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
    return [getattr(value, field.name, None) for field in fields]


def _leaves(value: Any) -> Iterator[Any]:
    waiting = [value]
    while waiting:
        if type(one := waiting.pop()) not in _SCALARS and (parts := _parts(one)):
            waiting += parts
        else:
            yield one
