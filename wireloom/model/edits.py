"""Patches, carried out here: no server can patch what a dry run did not store."""

import copy
from typing import Any

from .errors import ApiError
from .objects import Object, Patch


def patched(obj: Object, patch: Patch) -> Object:
    result: Object = copy.deepcopy(obj)
    if isinstance(patch, dict):
        result = _merged(result, patch)
    else:
        for step in patch:
            try:
                _carry_out(result, step)
            except (LookupError, TypeError, ValueError):
                problem = f"the JSON Patch cannot {step.get('op')} {step.get('path')}"
                raise ApiError(problem, code=422, reason="Invalid") from None
    return result


def difference(before: Object, after: Object) -> Object:
    """The merge patch that leads from one to the other."""
    patch: Object = dict.fromkeys(before.keys() - after.keys())
    for name, value in after.items():
        if (old := before.get(name)) != value:
            patch[name] = (
                difference(old, value) if isinstance(old, dict) and isinstance(value, dict) else value
            )
    return patch


def cut_to(value: Any, outline: Any) -> Any:
    """The parts of `value` that `outline` has too."""
    if not (isinstance(value, dict) and isinstance(outline, dict)):
        return value
    return {name: cut_to(value[name], outline[name]) for name in value.keys() & outline.keys()}


def _merged(value: Any, patch: Any) -> Any:
    if not isinstance(patch, dict):
        return copy.deepcopy(patch)
    result = value if isinstance(value, dict) else {}
    for name, part in patch.items():
        if part is None:
            result.pop(name, None)
        else:
            result[name] = _merged(result.get(name), part)
    return result


def _carry_out(obj: Object, step: Object) -> None:
    operation, value = step["op"], step.get("value")
    if operation in ("copy", "move"):
        holder, slot = _find(obj, step["from"])
        value = holder[slot] if operation == "copy" else holder.pop(slot)
    holder, slot = _find(obj, step["path"])
    match operation:
        case "test" if holder[slot] == value:
            pass
        case "remove":
            del holder[slot]
        case "add" | "copy" | "move" if isinstance(holder, list):
            holder.insert(slot, copy.deepcopy(value))
        case "add" | "copy" | "move" | "replace":
            holder[slot] = copy.deepcopy(value)
        case _:
            raise ValueError


def _find(obj: Object, pointer: str) -> tuple[Any, Any]:
    """The dict or list that a JSON Pointer ends in, and the place in it."""

    def slot(holder: Any, word: str) -> Any:
        if isinstance(holder, list):
            return len(holder) if word == "-" else int(word)
        return word.replace("~1", "/").replace("~0", "~")

    *way, last = pointer.split("/")[1:]
    holder: Any = obj
    for word in way:
        holder = holder[slot(holder, word)]
    return holder, slot(holder, last)
