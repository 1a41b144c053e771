"""Patches, carried out here: no server can patch what a dry run did not store."""

import copy
import uuid
from datetime import UTC, datetime
from typing import Any

from ..objects import Object, Patch, timestamp
from .json_patch import json_patched


def patched(obj: Object, patch: Patch) -> Object:
    if not isinstance(patch, dict):
        return json_patched(obj, patch)
    result: Object = _merged(copy.deepcopy(obj), patch)
    return result


def difference(before: Object, after: Object) -> Object:
    """The merge patch that leads from one to the other."""
    patch: Object = {name: None for name in before if name not in after}
    for name, value in after.items():
        if not is_same(old := before.get(name), value):
            patch[name] = (
                difference(old, value) if isinstance(old, dict) and isinstance(value, dict) else value
            )
    return patch


def is_same(one: Any, other: Any) -> bool:
    """Equality in JSON, where `1` is not `true` as it is in Python."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(map(is_same, one.values(), map(other.get, one)))
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(is_same, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def cut_to(value: Any, outline: Any) -> Any:
    """The parts of `value` that `outline` has too."""
    if not (isinstance(value, dict) and isinstance(outline, dict)):
        return value
    return {name: cut_to(value[name], outline[name]) for name in value if name in outline}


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


def as_created(manifest: Object) -> Object:
    """A manifest with the metadata that a server gives to a new object, but for its version."""
    metadata, uid = manifest["metadata"], str(uuid.uuid4())
    name = metadata.get("name") or metadata.get("generateName", "") + uid[:5]
    filled = {"name": name, "uid": uid, "generation": 1, "creationTimestamp": timestamp(datetime.now(UTC))}
    return patched(manifest, {"metadata": filled})
