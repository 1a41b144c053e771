"""Parsing YAML that anybody may have written, within limits that hold before anything large is built.

A few lines of aliases can stand for gigabytes, so a limit on the text's size is not enough.
"""

from collections.abc import Callable, Iterator
from typing import Any, Literal

import yaml


class OutOfBounds(Exception):
    """Parsing stopped at `event`. The caller words the error, as only it knows whether it may quote input.

    The cause is the limit that was passed, or "alias" for an alias whose anchor is missing or still open.
    """

    def __init__(self, cause: Literal["alias", "characters", "entries", "depth"], event: Any) -> None:
        super().__init__(cause)
        self.cause = cause
        self.event = event


def parse(
    text: str, *, max_entries: int, max_characters: int, max_depth: int, length: Callable[[str], int] = len
) -> Iterator[yaml.Event]:
    """libyaml's events, for as long as they are within the limits. Raises OutOfBounds or yaml.YAMLError.

    An entry is a key, a value, a list or a mapping, and `length` gives the characters of a scalar.
    An alias counts as all that it stands for.
    """
    entries = characters = 0
    unclosed: list[tuple[str | None, int, int]] = []  # each open node's anchor, and the totals before it
    anchored: dict[str | None, tuple[int, int]] = {}  # the entries and characters that an anchor stands for
    for event in yaml.parse(text, yaml.CSafeLoader):
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchored:
                raise OutOfBounds("alias", event)
            entries += anchored[event.anchor][0]
            characters += anchored[event.anchor][1]
        elif isinstance(event, yaml.ScalarEvent | yaml.CollectionStartEvent):
            unclosed.append((event.anchor, entries, characters))
            entries += 1
            characters += length(event.value) if isinstance(event, yaml.ScalarEvent) else 0
        if isinstance(event, yaml.ScalarEvent | yaml.CollectionEndEvent):
            anchor, entries_before, characters_before = unclosed.pop()
            anchored[anchor] = entries - entries_before, characters - characters_before
        if characters > max_characters:
            raise OutOfBounds("characters", event)
        if entries > max_entries:
            raise OutOfBounds("entries", event)
        if len(unclosed) > max_depth:
            raise OutOfBounds("depth", event)
        yield event
