"""$NAME and ${NAME:-default}, which containerlab expands in the text before it reads the YAML."""

import re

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


def expand(text: str, sources: Sources) -> str:
    """A variable with no value and no default stays as it is written, for a node's shell to expand."""
    added = 0

    def value_of(use: re.Match[str]) -> str:
        nonlocal added
        if not (name := use["bare"] or use["braced"]):
            return "$"
        value, operator = sources.variable(name), use["operator"]
        if (added := added + len(value or "")) > LARGEST:
            raise BadTopology([f"its variables add more than {LARGEST >> 10} KiB"])
        if not operator:
            return value or use[0]
        is_set = bool(value) if operator.startswith(":") else value is not None
        if operator.endswith("+"):
            return _USE.sub(value_of, use["word"]) if is_set else ""
        return (value or "") if is_set else _USE.sub(value_of, use["word"])

    return _USE.sub(value_of, text)
