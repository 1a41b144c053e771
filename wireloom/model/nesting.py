"""JSON of any depth. A server accepts far deeper objects than orjson does, and one must not stop a watch."""

import re
from typing import Any

import orjson

DEEPEST = 200
CUT = "(nested too deeply for Wireloom)"  # This replaces whatever is nested deeper.

# A string need not end, since looking for the end again from each of its quotes would take quadratic time.
_TOKEN = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?|[][{}]')


def dump(value: Any) -> bytes:
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:
        return orjson.dumps(_cut_value(value, DEEPEST))


def load(text: bytes) -> Any:
    """Raises orjson.JSONDecodeError."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return orjson.loads(_cut_text(text))


def _cut_value(value: Any, room: int) -> Any:
    if not isinstance(value, dict | list):
        return value
    if not room:
        return CUT
    if isinstance(value, list):
        return [_cut_value(part, room - 1) for part in value]
    return {name: _cut_value(part, room - 1) for name, part in value.items()}


def _cut_text(text: bytes) -> bytes:
    kept, start, depth = [], 0, 0
    for token in _TOKEN.finditer(text):
        if token[0] in (b"[", b"{"):
            if (depth := depth + 1) == DEEPEST + 1:
                kept += [text[start : token.start()], orjson.dumps(CUT)]
        elif token[0] in (b"]", b"}") and (depth := depth - 1) == DEEPEST:
            start = token.end()
    return b"".join([*kept, text[start:]])


def same_content(body: bytes, other: bytes) -> bool:
    """A server orders an object's fields differently in a list, in a watch and in its metadata alone."""
    return body == other or _same(load(body), load(other))


def _same(value: Any, other: Any) -> bool:
    if isinstance(value, dict) and isinstance(other, dict):
        return value.keys() == other.keys() and all(map(_same, value.values(), map(other.get, value)))
    if isinstance(value, list) and isinstance(other, list):
        return len(value) == len(other) and all(map(_same, value, other))
    # Python takes True for 1. A list nests its objects deeper than a watch does, so it cuts them elsewhere.
    return (value == other and type(value) is type(other)) or CUT in (value, other)
