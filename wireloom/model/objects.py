"""Kubernetes objects as plain JSON."""

import base64
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, TypeAlias

from .errors import UsageError
from .keys import Key

Object: TypeAlias = dict[str, Any]
Patch: TypeAlias = Object | list[Any]  # a merge patch, or JSON Patch operations

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


class StrategicPatch(Object):
    """A strategic merge patch. Only a server can merge its lists, so here it counts as a merge patch."""


def key_of(cluster: str, obj: Mapping[str, Any]) -> Key:
    metadata = obj["metadata"]
    return Key(cluster, metadata.get("namespace") or "", metadata["name"])


def finalizers_of(obj: Mapping[str, Any]) -> list[str]:
    return list(obj["metadata"].get("finalizers") or ())


def timestamp(moment: datetime) -> str:
    """As Kubernetes writes a time."""
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def is_terminating(obj: Mapping[str, Any]) -> bool:
    return bool(obj["metadata"].get("deletionTimestamp"))


def is_finished(obj: Mapping[str, Any]) -> bool:
    """Whether a write's reply is the last sight of the object: terminating, and held by nothing."""
    metadata = obj["metadata"]
    if not is_terminating(obj) or metadata.get("finalizers") or metadata.get("deletionGracePeriodSeconds"):
        return False
    return not (obj["kind"] == "Namespace" and obj.get("spec", {}).get("finalizers"))


def is_secret(obj: Mapping[str, Any]) -> bool:
    return (obj.get("apiVersion"), obj.get("kind")) == ("v1", "Secret")


def with_string_data_encoded(secret: Object) -> Object:
    """A Secret, or a merge patch of one, with `stringData` moved into `data` as a server would move it.

    Sent as `stringData`, a key could never be removed: neither by leaving it out, nor by a null.
    """
    if not isinstance(texts := secret.get("stringData"), dict):
        return secret
    data = dict(secret.get("data") or {})
    for name, text in texts.items():
        if not isinstance(text, str | None):
            raise UsageError(f"the Secret's stringData.{name} must be a string, not {type(text).__name__}")
        data[name] = None if text is None else base64.b64encode(text.encode()).decode()
    rest = {name: part for name, part in secret.items() if name != "stringData"}
    return rest | {"data": data} if data else rest


def trimmed(obj: Object) -> Object:
    """`obj` without the bookkeeping that can be larger than it, and can repeat a Secret's payload."""
    metadata = obj["metadata"]
    metadata.pop("managedFields", None)
    annotations = metadata.get("annotations")
    if annotations and annotations.pop(LAST_APPLIED, None) is not None and not annotations:
        del metadata["annotations"]
    return obj


def name_of(obj: Object) -> str:
    return f"{obj['metadata'].get('namespace') or ''}/{obj['metadata']['name']}"


def version_of(obj: Object) -> str:
    """Empty for an object that its server makes up on request, such as a Node's metrics."""
    return str(obj["metadata"].get("resourceVersion") or "")


def namespace_manifest(name: str) -> Object:
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
