"""The terms that a cache finds objects by."""

from typing import Any

from ..client.indexes import Index
from ..model.selectors import parse_labels

_ESCAPES = {0: "\\0", ord("\\"): "\\\\"}  # the store separates with NUL


def namespace_term(namespace: str) -> str:
    return f"n:{namespace}"


def label_term(label: str, value: str) -> str:
    return f"l:{label}={value}"


def index_term(index: Index[Any], value: str) -> str:
    return f"i:{index._id}={value.translate(_ESCAPES)}"


def invalid_term(index: Index[Any]) -> str:
    """For an object whose values the index cannot work out, and which could therefore have any."""
    return f"x:{index._id}"


def index_clause(index: Index[Any], value: str) -> list[str]:
    return [index_term(index, value), invalid_term(index)]


def label_clauses(selector: str) -> list[list[str]]:
    """The terms that narrow a search for a label selector. The caller must still apply the selector."""
    return [
        [label_term(requirement.key, value) for value in sorted(requirement.values)]
        for requirement in parse_labels(selector)
        if requirement.wanted and requirement.values
    ]
