"""A fan-out's key in one cluster. It delivers the home object there, or removes that object's children."""

import time

from ...api.declarations import Requeue
from ...client import write_limits
from ...client.backend import fetch
from ...model import selectors
from ...model.objects import Object, is_terminating, trimmed
from ...store.reads import Parked
from ...store.work_items import WorkItem
from ...store.workqueue.placements import Placement
from ..apply_sets.removal import has_children, remove_children
from ..finalizers import deselection
from ..finalizers.remote_children import wait_for_children_left_out
from ..run_backend import RunBackend, Steps, invoke
from . import cluster_list, withdrawals
from .stamps import stamp_of

_RECHECK = 10.0


class Outdated(Exception):
    """The placement is for another version of the object, and the coordinator is yet to replace it.

    Only the coordinator knows whether the new version is meant for this cluster.
    """


def carry_out(backend: RunBackend, placement: Placement, obj: Object | None) -> Steps[Requeue | None]:
    """`obj` is the object at home, which may have gone or been replaced."""
    run, controller = backend.run, backend.run.controller
    own = obj if obj and obj["metadata"]["uid"] == placement.uid else None
    is_deletion = placement.action in ("delete", "orphan")
    is_current = is_deletion or (own is not None and stamp_of(run, own) == placement.stamp)
    if not is_current or placement.withheld != run.read_only:
        raise Outdated
    if placement.action == "deliver":
        requeue = yield from invoke(controller.function, backend)
        run.fulfilled = placement
        return requeue
    run.deletions.begin_clean_up(run.declared_access.readable[0].kind.kind, run.owner_key, placement.uid)
    if placement.action == "withdraw":
        _confirm_withdrawal(backend, placement)
        withdrawals.admit(run, placement)
    elif not is_deletion:  # A later release has placed it.
        raise Outdated
    if controller.finalizer and own:
        run.deletions.admit_clean_up()
        run.finalizing = True
        if requeue := (yield from invoke(controller.finalizer.function, backend)):
            return requeue
    remove_children(backend, placement.uid, orphan=placement.action == "orphan", has_heir=obj is not own)
    run.deletions.park_if_held()
    wait_for_children_left_out(backend, placement.uid)
    run.fulfilled = placement
    return None


def report_if_unlisted(backend: RunBackend, obj: Object) -> None:
    """For a key with no placement. `kubectl replace` drops the list of clusters, which Redis may lack."""
    run, fan_out, cluster = backend.run, backend.run.controller.fan_out, backend.name
    assert fan_out
    coordinator = run.runtime.controller_registry.controllers[fan_out.coordinator]
    known = {*cluster_list.read(run, obj), *cluster_list.abandoned_by(obj)}
    if cluster in known or not deselection.selects_object(coordinator, obj):
        return
    if has_children(backend, obj["metadata"]["uid"]):
        run.runtime.store.placements.report_unlisted(WorkItem(coordinator.name, run.owner_key), cluster)


def _confirm_withdrawal(backend: RunBackend, placement: Placement) -> None:
    """Park unless the cluster has been deselected for the whole grace, and the API server says that it is."""
    run, fan_out, key = backend.run, backend.run.controller.fan_out, backend.run.owner_key
    assert fan_out
    is_plan = write_limits.current().dry_run_client is not None
    if (left := placement.since + run.runtime.removal_grace - time.time()) > 0 and not is_plan:
        raise Parked(
            "the cluster is no longer selected, and its objects stay for --removal-grace", after=left
        )
    if len(run.runtime.store.queue.revisions(fan_out.coordinator)) > 1:
        raise Parked("its objects stay, since another revision may select the cluster", after=_RECHECK)

    kind = run.declared_access.readable[0].kind
    live = fetch(backend.in_cluster(key.cluster), kind, key.namespace, key.name)
    if not live or live["metadata"]["uid"] != placement.uid or is_terminating(live):
        raise Parked("the cluster looked deselected, and the caches are behind", after=_RECHECK)
    coordinator = run.runtime.controller_registry.controllers[fan_out.coordinator]
    if coordinator.cleans_up_on_deselection and not deselection.selects_object(coordinator, live):
        return
    try:
        selector = fan_out.selector_of(trimmed(live))
    except Exception:  # The coordinator reports the error.
        raise Parked("its objects stay for as long as the selector cannot be read") from None
    member = run.member(backend.name)
    if selector is None or not run.controller.runs_in(member):
        return
    if selectors.labels_match(selector, run.runtime.clients.labels_now(member)):
        raise Parked("the cluster looked deselected, and the caches are behind", after=_RECHECK)
