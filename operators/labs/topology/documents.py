"""YAML, built straight from the parser's events so that its limits hold before anything large exists.

Scalars stay text, since YAML 1.1 would make numbers of MAC addresses and booleans of nodes called `no`.
"""

import re
from dataclasses import dataclass, field
from typing import Any

import yaml

from .findings import BadTopology
from .variables import filled

MOST_ENTRIES, MOST_CHARACTERS, DEEPEST = 100_000, 4 << 20, 20  # with every alias written out

_PASTED = {
    "^ *\t": "is indented with a tab: use spaces",
    "^```": "is a Markdown fence: remove it",
    "\N{NO-BREAK SPACE}": "has a no-break space: type a plain one",
}
_NULLS = ("", "~", "null", "Null", "NULL")


@dataclass
class _Value:
    content: Any
    entries: int = 1
    characters: int = 0


@dataclass
class _Collection:
    start: Any
    parts: list[_Value] = field(default_factory=list)


def load(text: str) -> Any:
    """The text's variables have been expanded to markers, which are filled in each scalar."""
    try:
        return _build(text)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        raise BadTopology(
            [_pasting_fault(text, line) or f"line {line + 1}: not YAML: {error.problem}"]
        ) from None
    except (yaml.YAMLError, UnicodeError):
        raise BadTopology(["it has control characters: save it as UTF-8 text"]) from None


def _build(text: str) -> Any:
    top = _Collection(None)
    unclosed, entries, characters = [top], 0, 0
    anchors: dict[str, _Value] = {}
    for event in yaml.parse(text, yaml.CSafeLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            unclosed.append(_Collection(event))
            if len(unclosed) > DEEPEST + 1:
                raise _refusal(event, f"it is nested more than {DEEPEST} deep")
            continue
        if isinstance(event, yaml.AliasEvent):
            if not (value := anchors.get(event.anchor or "")):
                raise _refusal(event, f"the alias *{event.anchor} has no anchor before it")
            anchor, entries, characters = None, entries + value.entries, characters + value.characters
        elif isinstance(event, yaml.ScalarEvent):
            is_null = event.implicit[0] and event.value in _NULLS
            scalar = filled(event.value)
            value = _Value(None if is_null else scalar, characters=len(scalar))
            anchor, entries, characters = event.anchor, entries + 1, characters + value.characters
        elif isinstance(event, yaml.CollectionEndEvent):
            closed = unclosed.pop()
            anchor, value, entries = closed.start.anchor, _closed(closed), entries + 1
        else:
            continue
        if entries > MOST_ENTRIES or characters > MOST_CHARACTERS:
            limits = f"{MOST_ENTRIES:,} entries or {MOST_CHARACTERS >> 20} MiB"
            raise _refusal(event, f"with its aliases written out it has more than {limits}")
        if anchor:
            anchors[anchor] = value
        unclosed[-1].parts.append(value)
    documents = [part.content for part in top.parts if part.content is not None]
    if len(documents) > 1:
        raise BadTopology([f"it has {len(documents)} YAML documents: keep one topology in a file"])
    return documents[0] if documents else None


def _closed(collection: _Collection) -> _Value:
    parts = collection.parts
    contents = [part.content for part in parts]
    is_list = isinstance(collection.start, yaml.SequenceStartEvent)
    content = contents if is_list else _mapping(collection.start, contents)
    return _Value(content, 1 + sum(part.entries for part in parts), sum(part.characters for part in parts))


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
