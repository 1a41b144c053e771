"""A topology's YAML, as dicts, lists and text.

Scalars stay text, since YAML 1.1 would make numbers of MAC addresses and booleans of nodes called `no`.
"""

import re
from typing import Any

import yaml

from wireloom.model import bounded_yaml

from .findings import BadTopology
from .variables import filled

MOST_ENTRIES, MOST_CHARACTERS, DEEPEST = 100_000, 4 << 20, 20  # with every alias written out

_PASTED = {
    "^ *\t": "is indented with a tab: use spaces",
    "^```": "is a Markdown fence: remove it",
    "\N{NO-BREAK SPACE}": "has a no-break space: type a plain one",
}
_NULLS = ("", "~", "null", "Null", "NULL")


def load(text: str) -> Any:
    """The text's variables have been expanded to markers, which are filled in each scalar."""
    try:
        return _build(text)
    except bounded_yaml.OutOfBounds as error:
        raise _refusal(error.event, _out_of_bounds(error)) from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        raise BadTopology(
            [_pasting_fault(text, line) or f"line {line + 1}: not YAML: {error.problem}"]
        ) from None
    except (yaml.YAMLError, UnicodeError):
        raise BadTopology(["it has control characters: save it as UTF-8 text"]) from None


def _build(text: str) -> Any:
    events = bounded_yaml.parse(
        text,
        max_entries=MOST_ENTRIES,
        max_characters=MOST_CHARACTERS,
        max_depth=DEEPEST,
        length=lambda scalar: len(filled(scalar)),
    )
    top: list[Any] = []
    unclosed: list[tuple[Any, list[Any]]] = [(None, top)]  # each open collection's first event and contents
    anchors: dict[str | None, Any] = {}
    for event in events:
        if isinstance(event, yaml.CollectionStartEvent):
            unclosed.append((event, []))
        elif isinstance(event, yaml.AliasEvent):
            unclosed[-1][1].append(anchors[event.anchor])
        elif isinstance(event, yaml.ScalarEvent):
            is_null = event.implicit[0] and event.value in _NULLS
            anchors[event.anchor] = None if is_null else filled(event.value)
            unclosed[-1][1].append(anchors[event.anchor])
        elif isinstance(event, yaml.CollectionEndEvent):
            start, contents = unclosed.pop()
            is_list = isinstance(start, yaml.SequenceStartEvent)
            anchors[start.anchor] = contents if is_list else _mapping(start, contents)
            unclosed[-1][1].append(anchors[start.anchor])
    documents = [document for document in top if document is not None]
    if len(documents) > 1:
        raise BadTopology([f"it has {len(documents)} YAML documents: keep one topology in a file"])
    return documents[0] if documents else None


def _out_of_bounds(error: bounded_yaml.OutOfBounds) -> str:
    if error.cause == "alias":
        return f"the alias *{error.event.anchor} has no anchor before it"
    if error.cause == "depth":
        return f"it is nested more than {DEEPEST} deep"
    limits = f"{MOST_ENTRIES:,} entries or {MOST_CHARACTERS >> 20} MiB"
    return f"with its aliases written out it has more than {limits}"


def _mapping(start: Any, contents: list[Any]) -> dict[str, Any]:
    own: dict[str, Any] = {}
    merged: dict[str, Any] = {}
    for key, value in zip(contents[::2], contents[1::2], strict=True):
        if not isinstance(key, str):
            raise _refusal(start, "a key of this mapping is not a name")
        if key in own:
            raise _refusal(start, f"this mapping has the key {key} twice")
        if key != "<<":
            own[key] = value
            continue
        for other in reversed(value) if isinstance(value, list) else [value]:
            if not isinstance(other, dict):
                raise _refusal(start, "<< takes a mapping, or a list of them")
            merged |= other
    return merged | own


def _refusal(event: Any, cause: str) -> BadTopology:
    return BadTopology([f"line {event.start_mark.line + 1}: {cause}"])


def _pasting_fault(text: str, failed_at: int) -> str:
    """The parser may stumble only some lines later."""
    for number, line in enumerate(text.split("\n")[: failed_at + 1], 1):
        for pattern, fault in _PASTED.items():
            if re.search(pattern, line) and failed_at - number < 3:
                return f"line {number}: {fault}"
    return ""
