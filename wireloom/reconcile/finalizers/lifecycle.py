"""A controller's finalizer: added before an object's first run, and removed once its clean-up has run."""

from ...api.declarations import Requeue
from ...client.base import checked
from ...client.events import record_event
from ...model.errors import InvalidObject
from ...model.objects import Object
from .. import renaming
from ..run_backend import KeySite, invoke
from . import deselection, namespace_access, remote_children
from .patches import add_finalizer, remove_finalizers


def prepare(site: KeySite, obj: Object) -> None:
    """Before a reconciler runs, check its object against its model, and add the finalizers that it lacks."""
    controller = site.run.controller
    remote_children.restore_marks(site, obj)
    checked(site, controller.declared[0], obj)
    if controller.finalizer and not controller.holds(obj["metadata"]):
        add_finalizer(site, obj, controller.finalizer.name)
        namespace_access.keep(site)


def finalize(site: KeySite, obj: Object, *, selected: bool) -> Requeue | None:
    """Clean up after a terminating object. Unless that asks to be called again, the key is done with."""
    controller, metadata = site.run.controller, obj["metadata"]
    if not selected and controller.holds_any(metadata):
        deselection.leave_to_other_installation(site)
    if requeue := run_clean_up(site, obj):
        return requeue
    if remote_children.may_exist(site.run, obj) and (selected or controller.holds_any(metadata)):
        remote_children.collect(site, obj)
    if controller.holds_any(metadata):
        namespace_access.release_if_unused(site)
    return renaming.report_abandoned_finalizer(site, obj)


def run_clean_up(site: KeySite, obj: Object) -> Requeue | None:
    controller = site.run.controller
    if not (controller.finalizer and controller.holds(obj["metadata"])):
        return None
    site.run.finalizing = True
    try:
        if requeue := invoke(controller.finalizer.function, site):
            return requeue
    except InvalidObject as error:
        notice = f"{controller.finalizer.name} stays until its clean-up can run. Mend this: {error}"
        record_event(site, obj, "CleanUpBlocked", notice, warning=True)
        raise
    remove_finalizers(site, obj, [controller.finalizer.name])
    return None
