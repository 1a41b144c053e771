"""Printing. Names and messages come from clusters, so they are only ever text."""

import json
from collections.abc import Iterable, Sequence

from wireloom import to_yaml


def printable(text: str) -> str:
    """On one line, with whatever a terminal would act on spelled out."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def print_json(rows: Iterable[object]) -> None:
    print(json.dumps(list(rows), indent=2))


def print_manifests(manifests: Iterable[object]) -> None:
    print("".join(f"---\n{to_yaml(one)}" for one in manifests), end="")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A line for each row, never cut or folded, so that `grep` finds it."""
    lines = [[heading.upper() for heading in headings], *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("   ".join(map(str.ljust, line, widths)).rstrip())


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "-" if value in (None, "") else printable(str(value))
