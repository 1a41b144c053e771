"""Carrying an edit over to the object that it was made from, and the JSON Patch that does so."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import orjson

from ..objects import Object
from .edits import is_same


def carried(stored: Any, before: Any, after: Any, *, into_lists: bool = True) -> Any:
    """`stored` with the changes from `before` to `after`, and no others.

    `before` is `stored` as a model has it, which respells times and URLs and leaves out nulls. With
    `into_lists`, a list's items are taken to be in the same order in both.
    """
    if is_same(before, after):
        return stored
    if isinstance(stored, dict) and isinstance(before, dict) and isinstance(after, dict):
        result = {name: part for name, part in stored.items() if name not in before}
        for name, part in after.items():
            if name in before and name in stored:
                result[name] = carried(stored[name], before[name], part, into_lists=into_lists)
            elif name not in before or not is_same(before[name], part):
                result[name] = part
        return result
    are_lists = isinstance(stored, list) and isinstance(before, list) and isinstance(after, list)
    return _items(stored, before, after) if into_lists and are_lists and len(stored) == len(before) else after


def _items(stored: list[Any], before: list[Any], after: list[Any]) -> list[Any]:
    """An item that is unchanged may have moved. One that is changed is taken to be where it was."""
    places = defaultdict(list)
    for place, item in enumerate(before):
        places[_text(item)].append(place)
    origins = [same.pop(0) if (same := places[_text(item)]) else None for item in after]
    edited = set(range(len(before))).difference(origins)
    result = []
    for place, (origin, item) in enumerate(zip(origins, after, strict=True)):
        origin = place if origin is None and place in edited else origin
        result.append(item if origin is None else carried(stored[origin], before[origin], item))
    return result


def _text(value: Any) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)


def steps_between(before: Any, after: Any, path: str = "") -> Iterator[Object]:
    """A list is replaced whole. The server applies the steps to `before` itself, so none can be stale."""
    if isinstance(before, dict) and isinstance(after, dict):
        for name in sorted(before.keys() | after.keys()):
            below = f"{path}/{name.replace('~', '~0').replace('/', '~1')}"
            if name not in after:
                yield {"op": "remove", "path": below}
            elif name not in before:
                yield {"op": "add", "path": below, "value": after[name]}
            else:
                yield from steps_between(before[name], after[name], below)
    elif not is_same(before, after):
        yield {"op": "replace", "path": path, "value": after}
