"""When an object's clean-up may run."""

import time

from ...api.cache_specs import in_scope
from ...api.controllers import ControllerSpec
from ...api.declarations import HOME
from ...client.backend import fetch
from ...model import selectors
from ...model.objects import Object, is_terminating
from ...model.patching.managed_fields import finalizer_managers
from ...store.membership.registry import Member
from ...store.reads import Parked
from ..reader import CachedReader
from ..run import Run
from ..run_backend import RunBackend

_DESELECTED_SINCE = "deselected"  # a slot of the key's memo
_UPGRADE_RECHECK = 10.0
_CACHE_RECHECK = 2.0


def selects_object(controller: ControllerSpec, obj: Object) -> bool:
    return controller.selects(obj["metadata"]) and (controller.kind is None or in_scope(controller.kind, obj))


def note_selected(run: Run) -> None:
    """The next deselection gets a whole grace, even if this run fails and so keeps the earlier memo."""
    if run.assignment.memo.get(_DESELECTED_SINCE):
        run.memo[_DESELECTED_SINCE] = ""


def confirm_deselection(backend: RunBackend, obj: Object, member: Member) -> None:
    """Park unless the object has been deselected for the whole grace, and the API servers say that it is."""
    run, controller = backend.run, backend.run.controller
    noted = "" if run.doubts.follows_lost_run else run.assignment.memo.get(_DESELECTED_SINCE)
    since = float(noted or time.time())
    run.memo[_DESELECTED_SINCE] = str(since)
    if (left := since + run.runtime.removal_grace - time.time()) > 0:
        raise Parked("it is no longer selected, and its clean-up waits out --removal-grace", after=left)
    if len(run.runtime.store.queue.revisions(controller.name)) > 1:
        raise Parked("its clean-up waits, since another revision may select it", after=_UPGRADE_RECHECK)

    reader = CachedReader(run, backend.name, run.declared_access)
    live = reader.get_live(run.declared_access.readable[0].kind, run.key.namespace, run.key.name, cached=obj)
    has_changed = not live or live["metadata"]["uid"] != obj["metadata"]["uid"] or is_terminating(live)
    if has_changed or (live and selects_object(controller, live) and _selects_cluster_now(run, member)):
        note_selected(run)
        raise Parked("it looked deselected, and the caches are behind", after=_CACHE_RECHECK)


def _selects_cluster_now(run: Run, member: Member) -> bool:
    selector = run.controller.clusters
    if selector is HOME or not selector:
        return True
    return selectors.labels_match(selector, run.runtime.clients.labels_now(member))


def leave_to_other_installation(backend: RunBackend) -> None:
    """Park if another installation put the finalizer on: two may run one controller on different objects."""
    run, key, controller = backend.run, backend.run.key, backend.run.controller
    kind = run.declared_access.readable[0].kind
    if whole := fetch(backend, kind, key.namespace, key.name):
        managers = finalizer_managers(whole, controller.finalizer_names)
        endings = [f"-{name}" for name in (controller.name, *controller.previous_names)]
        others = [one.removesuffix(end) for one in sorted(managers) for end in endings if one.endswith(end)]
        if others and run.runtime.installation not in others:
            raise Parked(f"it is not selected here, and installation {others[0]} put its finalizer on")
