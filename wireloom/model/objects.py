"""Kubernetes objects as plain JSON."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from .keys import Key

Object: TypeAlias = dict[str, Any]
Patch: TypeAlias = Object | list[Any]  # a merge patch, or JSON Patch operations

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def key_of(cluster: str, obj: Mapping[str, Any]) -> Key:
    metadata = obj["metadata"]
    return Key(cluster, metadata.get("namespace") or "", metadata["name"])


def is_terminating(obj: Mapping[str, Any]) -> bool:
    return bool(obj["metadata"].get("deletionTimestamp"))


def is_finished(obj: Mapping[str, Any]) -> bool:
    """Whether a write's reply is the last sight of the object: terminating, and held by nothing."""
    metadata = obj["metadata"]
    if not is_terminating(obj) or metadata.get("finalizers") or metadata.get("deletionGracePeriodSeconds"):
        return False
    return not (obj["kind"] == "Namespace" and obj.get("spec", {}).get("finalizers"))


def trimmed(obj: Object) -> Object:
    """`obj` without the bookkeeping that can be larger than it, and can repeat a Secret's payload."""
    metadata = obj["metadata"]
    metadata.pop("managedFields", None)
    annotations = metadata.get("annotations")
    if annotations and annotations.pop(LAST_APPLIED, None) is not None and not annotations:
        del metadata["annotations"]
    return obj
