"""The home object's list of the clusters that may have its children, each with whether it is selected."""

import re
from collections.abc import Mapping

from ...client.writer import Writer
from ...model.names import DOMAIN
from ...model.objects import Object, finalizers_of
from ..finalizers import child_marks, namespace_access
from ..finalizers.patches import add_finalizer
from ..run import Run
from ..run_backend import RunBackend

ABANDON = f"{DOMAIN}/abandon"  # an annotation: the clusters in which the children are to be left
_DESELECTED = "!"  # This precedes the name of a cluster that is not selected.
_NAME = re.compile(r"[^/\0\s]+")  # Anything else in an edited list can be no part of a key.


def read(run: Run, owner: Object) -> dict[str, bool]:
    """With what only the key's memo has, if another writer has overwritten the annotation."""
    entries = (*child_marks.noted(run, owner), *child_marks.annotated(run, owner))
    listed = {entry.removeprefix(_DESELECTED): not entry.startswith(_DESELECTED) for entry in entries}
    return {cluster: is_selected for cluster, is_selected in listed.items() if _NAME.fullmatch(cluster)}


def abandoned_by(obj: Object) -> set[str]:
    return set((obj["metadata"].get("annotations") or {}).get(ABANDON, "").replace(",", " ").split())


def write(backend: RunBackend, obj: Object, listed: Mapping[str, bool]) -> None:
    """An object has our finalizers only while its list is not empty."""
    run, controller = backend.run, backend.run.controller
    entries = {name if is_selected else _DESELECTED + name for name, is_selected in listed.items()}

    def without_marks(current: Object) -> Object:
        others = [name for name in finalizers_of(current) if name not in controller.finalizer_names]
        annotations = dict.fromkeys(controller.children_finalizers)
        return {"metadata": {"finalizers": others or None, "annotations": annotations}}

    if entries:
        child_marks.put(backend, obj, lambda _: entries)
        if controller.finalizer and not controller.has_finalizer(obj["metadata"]):
            add_finalizer(backend, obj, controller.finalizer.name)
        namespace_access.keep(backend)
    elif controller.has_any_finalizer(obj["metadata"]) or child_marks.annotated(run, obj):
        child_marks.delete_witnesses(backend, obj)
        Writer(backend).revise(obj, without_marks)
        namespace_access.release_if_unused(backend)
    child_marks.note(run, obj, entries)  # With --read-only, this is all the record there is.
