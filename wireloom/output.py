"""Printing. Names and errors come from clusters and operators, so they are only ever text."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import orjson
from rich.cells import cell_len

from .model.text import printable, printable_json
from .model.yaml_text import to_yaml

_GAP = "   "
_UNITS = (("d", 86400), ("h", 3600), ("m", 60))


def say(text: str) -> None:
    print(printable(text), flush=True)


def note(text: str) -> None:
    """Something beside the answer, which a pipe should not get."""
    sys.stdout.flush()
    print(printable(text), file=sys.stderr)


def print_json(rows: Iterable[object]) -> None:
    print(printable_json(orjson.dumps(list(rows), option=orjson.OPT_INDENT_2).decode()))


def print_yaml(rows: Iterable[object]) -> None:
    print(to_yaml(list(rows)), end="")


def print_manifests(manifests: Iterable[object]) -> None:
    """As documents for `kubectl apply`."""
    print("".join(f"---\n{to_yaml(one)}" for one in manifests), end="")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A line for each row, never cut or folded, so that `grep` finds it. Rich's tables do both, slowly."""
    lines = [[heading.upper() for heading in headings], *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        print(_GAP.join(padded).rstrip())


def print_columns(rows: Iterable[Mapping[str, Any]], *columns: str) -> None:
    """A table of some fields of what `-o json` would print."""
    headings = [column.replace("_", "-") for column in columns]
    print_table(headings, ([row[column] for column in columns] for row in rows))


def duration(seconds: float) -> str:
    for unit, length in _UNITS:
        if seconds >= 2 * length:
            return f"{seconds // length:.0f}{unit}"
    return f"{max(seconds, 0):.0f}s"


def _cell(value: object) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case dict():
            return _cell([f"{name}={item}" for name, item in sorted(value.items())])
        case list() | tuple():
            return _cell(",".join(map(str, value)))
        case None | "":
            return "-"
    return printable(str(value))
