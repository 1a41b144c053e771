"""$NAME and ${NAME:-default}, as containerlab expands them, except that a value stays text.

Expanding puts a marker, the value in hexadecimal, in each variable's place. YAML and a command line are
split with the markers in them, so no quote, `#` or line break of a value can change their structure.
"""

import re
from collections.abc import Callable
from typing import Self

from .findings import BadTopology
from .sources import LARGEST, Sources

_NAME = "[A-Za-z_][A-Za-z0-9_]*"
_USE = re.compile(
    rf"""
      \$\$
    | \$(?P<bare>{_NAME})
    | \$\{{ (?P<braced>{_NAME})
        (?: (?P<operator>:?[-=+]) (?P<word>(?:\$\{{{_NAME}\}}|[^}}\n]){{0,1000}}+) )?
      \}}
    """,
    re.VERBOSE,
)
_MARKER = re.compile("\ufdd0((?:[0-9a-f]{2})+)\ufdd1")  # between noncharacters, which no real text has
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


class Private(str):
    """Text with a value in it that came from a variable or an env file, and so may be a password."""

    pieces: list[str]
    """What the topology wrote and the values, by turns. The first is written, and may be empty."""

    @classmethod
    def of(cls, *pieces: str) -> Self:
        text = cls("".join(pieces))
        text.pieces = list(pieces)
        return text


def is_one_variable(text: str) -> bool:
    return isinstance(text, Private) and text.pieces == ["", text, ""]


def marker(value: str) -> str:
    return f"\ufdd0{value.encode().hex()}\ufdd1" if value else ""


def filled(marked: str) -> str:
    """With each marker's value in its place. The result is Private if there was one."""
    pieces = _MARKER.split(marked)
    pieces[1::2] = [bytes.fromhex(digits).decode(errors="replace") for digits in pieces[1::2]]
    return Private.of(*pieces) if pieces[1:] else marked


def spelled(text: str, *, written: Callable[[str], str] = str, value: Callable[[str], str] = marker) -> str:
    """`text`, with `written` applied to what the topology wrote, and `value` to each variable's value."""
    pieces = text.pieces if isinstance(text, Private) else [text]
    return "".join((value if index % 2 else written)(piece) for index, piece in enumerate(pieces))


def expand(text: str, sources: Sources, *, insert: Callable[[str], str] = marker) -> str:
    """A variable with no value and no default stays as it is written, for a node's shell to expand."""
    added = 0

    def value_of(use: re.Match[str]) -> str:
        nonlocal added
        if not (name := use["bare"] or use["braced"]):
            return "$"
        value, operator = sources.variable(name), use["operator"]
        if _NOT_TEXT.search(value or ""):
            raise BadTopology([f"the value of ${name} is not UTF-8 text"])
        if (added := added + len(value or "")) > LARGEST:
            raise BadTopology([f"its variables add more than {LARGEST >> 10} KiB"])
        if not operator:
            return insert(value) if value else use[0]
        is_set = bool(value) if operator.startswith(":") else value is not None
        if operator.endswith("+"):
            return _USE.sub(value_of, use["word"]) if is_set else ""
        return insert(value or "") if is_set else _USE.sub(value_of, use["word"])

    return _USE.sub(value_of, text)
