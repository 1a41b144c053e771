"""Telling an edit of a home object from what the runtime itself writes there."""

from ...client.drift import costly_digest
from ...model.names import PROMOTE, RUN_NOW, STAGE_PREFIX, digest, is_children_finalizer
from ...model.objects import Object
from ...model.typed.fan_out_status import FIELD, READY
from ..run import Run
from .cluster_list import ABANDON


def stamp_of(run: Run, obj: Object) -> str:
    """It changes whenever the delivery keys must run again."""
    assert run.controller.fan_out
    delivery = run.runtime.controller_registry.controllers[run.controller.fan_out.controller]
    metadata = obj["metadata"]
    annotations = metadata.get("annotations") or {}
    if delivery.generation_only and (generation := metadata.get("generation")):
        return digest([generation, metadata.get("deletionTimestamp"), annotations.get(RUN_NOW)])
    theirs = {name: text for name, text in annotations.items() if not _is_ours(name)}
    edited = obj | {
        "metadata": metadata | {"annotations": theirs, "finalizers": None, "resourceVersion": None},
        "status": _without_report(obj.get("status") or {}),
    }
    is_sensitive = run.declared_access.readable[0].kind.sensitive
    return costly_digest(digest(edited, 64)) if is_sensitive else digest(edited)


def _is_ours(annotation: str) -> bool:
    return (
        annotation in (ABANDON, PROMOTE)
        or annotation.startswith(STAGE_PREFIX)
        or is_children_finalizer(annotation)
    )


def _without_report(status: object) -> object:
    if not isinstance(status, dict):
        return status
    conditions = status.get("conditions") or []
    if isinstance(conditions, list):
        conditions = [one for one in conditions if not (isinstance(one, dict) and one.get("type") == READY)]
    return status | {FIELD: None, "conditions": conditions}
