"""JSON Patch as an API server carries it out: RFC 6902, with the departures of the server's Go library."""

import copy
import re
from typing import Any

import jsonpatch
from jsonpointer import JsonPointer, JsonPointerException

from ..errors import ApiError
from ..objects import Object

_GO_INTEGER = re.compile(r"[-+]?[0-9]+")
_BARE_TILDE = re.compile(r"~(?![01])")


def json_patched(obj: Object, steps: list[Any]) -> Object:
    """Raises ApiError, which quotes no value: the library's errors do, and the object may be a Secret."""
    result = copy.deepcopy(obj)
    for step in steps:
        if not isinstance(step, dict):
            raise ApiError("each step of a JSON Patch must be a dict", code=400, reason="BadRequest")
        try:
            result = jsonpatch.apply_patch(result, _in_rfc_terms(result, step), in_place=True)
            continue
        except (jsonpatch.JsonPatchException, JsonPointerException, LookupError, TypeError, ValueError):
            problem = f"the JSON Patch cannot {step.get('op')} {step.get('path')}"
        raise ApiError(problem, code=422, reason="Invalid")
    if _identity(result) != _identity(obj):
        problem = "a JSON Patch cannot change an object's apiVersion, kind or name"
        raise ApiError(problem, code=400, reason="BadRequest")
    return result


def _in_rfc_terms(obj: Object, step: Object) -> list[Object]:
    """The server takes a missing key or `value` for null, and so lets `replace` add a key."""
    operation, value = step["op"], step.get("value")
    if operation in ("copy", "move"):
        source = _pointer(obj, step["from"])
        value = _value_at(obj, source)
        if operation == "move":  # The target's indexes count in what is left after the removal.
            jsonpatch.apply_patch(obj, [{"op": "remove", "path": source.path}], in_place=True)
        operation = "add"
    path = _pointer(obj, step["path"], inserting=operation == "add")
    if not path.parts and operation == "add":
        raise ValueError
    if operation == "test" and _has_whole_float(value):
        raise ValueError
    if operation in ("replace", "test") and _is_missing_key(obj, path):
        if operation == "test" and value is None:
            return []
        operation = "add" if operation == "replace" else operation
    return [{"op": operation, "path": path.path, "value": value}]


def _pointer(obj: Object, path: object, *, inserting: bool = False) -> JsonPointer:
    """The server counts a negative index from the end, and ignores whatever is before the first slash."""
    if not isinstance(path, str) or (path and "/" not in path):
        raise ValueError
    words = JsonPointer(_BARE_TILDE.sub("~0", path[path.find("/") :])).parts
    for depth, word in enumerate(words):
        holder = JsonPointer.from_parts(words[:depth]).resolve(obj)
        if isinstance(holder, list) and _GO_INTEGER.fullmatch(word):
            places = len(holder) + (inserting and depth == len(words) - 1)
            words[depth] = str(int(word) + places if int(word) < 0 else int(word))
    return JsonPointer.from_parts(words)


def _is_missing_key(obj: Object, path: JsonPointer) -> bool:
    holder, key = path.to_last(obj)
    return isinstance(holder, dict) and key is not None and key not in holder


def _value_at(obj: Object, path: JsonPointer) -> Any:
    holder, key = path.to_last(obj)
    return None if path.parts and _is_missing_key(obj, path) else holder[key]


def _has_whole_float(value: Any) -> bool:
    """The server compares numbers as text, and never writes one as `1.0`."""
    if isinstance(value, dict | list):
        return any(map(_has_whole_float, value.values() if isinstance(value, dict) else value))
    return isinstance(value, float) and repr(value).endswith(".0")


def _identity(obj: Any) -> list[Any]:
    return [JsonPointer(path).resolve(obj, None) for path in ("/apiVersion", "/kind", "/metadata/name")]
