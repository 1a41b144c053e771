"""The JSON Patch that carries an edit over to the object that it was made from."""

from collections.abc import Iterator
from typing import Any

from ..objects import Object
from .edits import is_same


def steps_between(stored: Any, before: Any, after: Any, path: str = "") -> Iterator[Object]:
    """The steps that make in `stored` the changes from `before` to `after`, and no others.

    `before` is `stored` as the editor was given it. A model respells times and leaves out nulls, and a patch
    from a plain comparison would write all that back.
    """
    if is_same(before, after):
        return
    if isinstance(stored, dict) and isinstance(before, dict) and isinstance(after, dict):
        for name in sorted((before.keys() & stored.keys()) - after.keys()):
            yield {"op": "remove", "path": _below(path, name)}
        for name, value in after.items():
            if name in before and name in stored:
                yield from steps_between(stored[name], before[name], value, _below(path, name))
            elif name not in before or not is_same(before[name], value):
                yield {"op": "add", "path": _below(path, name), "value": value}
    elif _keeps_its_places(stored, before, after):
        for place, parts in enumerate(zip(stored, before, after, strict=False)):
            yield from steps_between(parts[0], parts[1], parts[2], f"{path}/{place}")
        yield from ({"op": "add", "path": f"{path}/-", "value": value} for value in after[len(before) :])
    else:
        yield {"op": "replace", "path": path, "value": after}


def _keeps_its_places(stored: Any, before: Any, after: Any) -> bool:
    """Whether these are lists whose items can be edited where they are. A model's set may have moved them."""
    if not (isinstance(stored, list) and isinstance(before, list) and isinstance(after, list)):
        return False
    are_objects = all(isinstance(item, dict) for item in stored)
    return len(stored) == len(before) <= len(after) and (are_objects or is_same(stored, before))


def _below(path: str, name: str) -> str:
    return f"{path}/{name.replace('~', '~0').replace('/', '~1')}"
