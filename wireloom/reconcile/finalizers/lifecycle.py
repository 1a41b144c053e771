"""A controller's finalizer: added before an object's first run, and removed once its clean-up has run."""

from ...api.declarations import Requeue
from ...client.base import checked
from ...client.events import record_event
from ...model.errors import InvalidObject
from ...model.objects import Object
from .. import renaming
from ..run_backend import RunBackend, Steps, invoke
from . import deselection, namespace_access, remote_children
from .patches import add_finalizer, remove_finalizers


def prepare(backend: RunBackend, obj: Object) -> None:
    """Before a reconciler runs, check its object against its model, and add the finalizers that it lacks."""
    controller = backend.run.controller
    remote_children.restore_marks(backend, obj)
    checked(backend, controller.declared[0], obj)
    if controller.finalizer and not controller.has_finalizer(obj["metadata"]):
        add_finalizer(backend, obj, controller.finalizer.name)
        namespace_access.keep(backend)


def finalize(backend: RunBackend, obj: Object, *, selected: bool) -> Steps[Requeue | None]:
    """Clean up after a terminating object. Unless that asks to be called again, the key is done with."""
    controller, metadata = backend.run.controller, obj["metadata"]
    if not selected and controller.has_any_finalizer(metadata):
        deselection.leave_to_other_installation(backend)
    if requeue := (yield from run_clean_up(backend, obj)):
        return requeue
    if remote_children.may_exist(backend.run, obj) and (selected or controller.has_any_finalizer(metadata)):
        remote_children.collect(backend, obj)
    if controller.has_any_finalizer(metadata):
        namespace_access.release_if_unused(backend)
    return renaming.report_abandoned_finalizer(backend, obj)


def run_clean_up(backend: RunBackend, obj: Object) -> Steps[Requeue | None]:
    controller = backend.run.controller
    if not (controller.finalizer and controller.has_finalizer(obj["metadata"])):
        return None
    backend.run.deletions.admit_clean_up()
    backend.run.finalizing = True
    try:
        if requeue := (yield from invoke(controller.finalizer.function, backend)):
            return requeue
    except InvalidObject as error:
        notice = f"{controller.finalizer.name} stays until its clean-up can run. Mend this: {error}"
        record_event(backend, obj, "CleanUpBlocked", notice, warning=True)
        raise
    backend.run.deletions.park_if_held()
    remove_finalizers(backend, obj, [controller.finalizer.name])
    return None
