"""What a write would do, and what it did."""

from collections.abc import Mapping
from typing import Any

from ..objects import LAST_APPLIED, Object, Patch

_MOVED_BY_ANY_WRITE = ("resourceVersion", "generation")


def changes_nothing(obj: Object, patch: Patch) -> bool:
    """Whether a patch is sure to leave a trimmed object as it is. Only the server tells of JSON Patch."""
    if isinstance(patch, list):
        return False
    metadata = patch.get("metadata") or {}
    if "managedFields" in metadata or LAST_APPLIED in (metadata.get("annotations") or ()):
        return False
    return _has_already(obj, patch)


def _has_already(value: Any, patch: Any) -> bool:
    if isinstance(patch, str):
        return bool(value == patch)
    if not isinstance(patch, dict):
        return _same(value, patch)
    if value is None:
        return bool(patch) and all(part is None for part in patch.values())
    return isinstance(value, dict) and all(map(_has_already, map(value.get, patch), patch.values()))


def _same(one: Any, other: Any) -> bool:
    """Inside a list a null removes nothing, and servers drop it."""
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_same, one, other))
    if isinstance(one, dict) and isinstance(other, dict):
        return all(_same(one.get(name), other.get(name)) for name in one.keys() | other.keys())
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)  # in Python, 1 == True


def contradicts(answer: Any, written: Any) -> bool:
    """Whether a server's answer lacks a value that was written, or has another in its place."""
    if isinstance(written, dict) and isinstance(answer or {}, dict):
        return any(contradicts((answer or {}).get(name), part) for name, part in written.items())
    if isinstance(written, list) and isinstance(answer, list) and len(answer) == len(written):
        return any(map(contradicts, answer, written))
    return not _same(answer or None, written or None)  # servers omit empty values


def explains(written: Mapping[str, Any], before: Object, after: Object) -> bool:
    """Whether all that differs between two versions of an object is what was written."""
    unmoved = {name: value for name, value in before["metadata"].items() if name not in _MOVED_BY_ANY_WRITE}
    moved = {name: value for name, value in after["metadata"].items() if name in _MOVED_BY_ANY_WRITE}
    return _explains(written, {**before, "metadata": unmoved | moved}, after)


def _explains(written: Any, before: Any, after: Any) -> bool:
    if before == after:
        return True
    if not (
        isinstance(written, Mapping) and all(isinstance(side or {}, Mapping) for side in (before, after))
    ):
        return _same(after or None, written or None)  # servers omit empty values
    before, after = before or {}, after or {}
    return all(
        _explains(written[name], before.get(name), after.get(name))
        if name in written
        else before.get(name) == after.get(name)
        for name in before.keys() | after.keys()
    )
