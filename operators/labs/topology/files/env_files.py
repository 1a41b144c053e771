"""A node's `env-files`, as containerlab reads them through godotenv.

python-dotenv finds the assignments. The `NAME: VALUE` form and the expansion of variables are godotenv's.
"""

import io
import re
from collections.abc import Iterator

from dotenv.parser import Binding, parse_stream

from ..findings import Findings
from ..sources import LARGEST

_COLON_FORM = re.compile(r"\A(\s*(?:export\s+)?[\w.]+[ \t]*):")
_SINGLE_QUOTED = re.compile(r"[^=]*=[ \t]*'(.*?)(?<!\\)'", re.DOTALL)
_REFERENCE = re.compile(r"\\\$|\$\{(?P<braced>[A-Z0-9_]+)\}|\$(?P<bare>[A-Z0-9_]+)")


def read(text: str, key: str, findings: Findings) -> dict[str, str]:
    """A finding names a line by its number alone, since any part of it may be a password."""
    values: dict[str, str] = {}
    room = LARGEST
    for line, binding in _bindings(text):
        if binding.error or (binding.key and binding.value is None):
            findings.refuse_if_new(key, f"line {line} is not NAME=VALUE, or its quotes do not match")
        elif binding.key and (quoted := _SINGLE_QUOTED.match(binding.original.string)):
            values[binding.key] = quoted[1]
        elif binding.key:
            names = [use["braced"] or use["bare"] for use in _REFERENCE.finditer(binding.value or "")]
            if any(name and name not in values for name in names):
                advice = "put the value in single quotes to keep a $"
                findings.refuse_if_new(
                    key, f"line {line} has a variable that no line before it sets: {advice}"
                )
            if (room := room - sum(len(values.get(name, "")) for name in names)) < 0:
                findings.refuse_if_new(key, f"its variables add more than {LARGEST >> 10} KiB")
                break
            values[binding.key] = _expanded(binding.value or "", values)
    return values


def _bindings(text: str) -> Iterator[tuple[int, Binding]]:
    for binding in parse_stream(io.StringIO(text)):
        statement, first_line = binding.original
        line = first_line + statement.removesuffix(statement.lstrip()).count("\n")  # after blank lines
        if _COLON_FORM.match(statement):
            binding = next(parse_stream(io.StringIO(_COLON_FORM.sub(r"\1=", statement))))
        yield line, binding


def _expanded(value: str, earlier: dict[str, str]) -> str:
    return _REFERENCE.sub(
        lambda use: earlier.get(name, use[0]) if (name := use["braced"] or use["bare"]) else "$", value
    )
