"""Collecting the children that Kubernetes cannot: those in another namespace or cluster than their owner,
and those of `apply_all`. `child_marks` has the record of where they are.
"""

from contextlib import nullcontext, suppress

from ...model.errors import ClusterGone, Forbidden, NotServed, WireloomError
from ...model.kinds import without_selectors
from ...model.objects import Object, finalizers_of, key_of
from ...model.ownership import OWNER_UID
from ...store.reads import Parked
from ..apply_sets import removal
from ..run import Run
from ..run_backend import RunBackend
from . import child_marks
from .patches import remove_finalizers

_LEFT_OUT_RECHECK = 60.0  # No watch tells when a child outside --only-namespace has gone.


def expect(backend: RunBackend, owner: Object, cluster: str) -> None:
    """Call this before a child is written in `cluster`. `backend` is the key's own cluster."""
    with backend.run.marking:
        _mark(backend, owner, {cluster})


def restore_marks(backend: RunBackend, owner: Object) -> None:
    """Put back what another writer has removed, and replace the marks of the controller's earlier names."""
    if child_marks.noted(backend.run, owner) or child_marks.was_renamed(backend.run, owner):
        _mark(backend, owner, set())


def _mark(backend: RunBackend, owner: Object, added: set[str]) -> None:
    known = added | child_marks.noted(backend.run, owner)
    child_marks.put(backend, owner, lambda current: known | child_marks.annotated(backend.run, current))


def may_exist(run: Run, owner: Object) -> bool:
    held = set(run.controller.children_finalizers) & set(finalizers_of(owner))
    return bool(held or child_marks.annotated(run, owner) or child_marks.noted(run, owner))


def collect(backend: RunBackend, owner: Object) -> None:
    """Settle a terminating owner's children, and let it go."""
    _settle(backend, owner, has_heir=False)
    if set(names := backend.run.controller.children_finalizers) & set(finalizers_of(owner)):
        remove_finalizers(backend, owner, names)


def collect_after_vanished_owners(backend: RunBackend, present: Object | None) -> None:
    """`present` is what the key has now, if anything."""
    for owner in child_marks.vanished_owners(backend.run, present):
        # A new object of that name does not wait for the clusters of the old one.
        with suppress(WireloomError, Parked) if present else nullcontext():
            if child_marks.was_deleted(backend, owner):
                _settle(backend, owner, has_heir=present is not None)
            child_marks.note(backend.run, owner, ())


def _settle(backend: RunBackend, owner: Object, *, has_heir: bool) -> None:
    """Delete the children or, after `--cascade=orphan`, release them."""
    run, uid = backend.run, owner["metadata"]["uid"]
    orphan, selector = child_marks.was_orphaned(backend, owner), f"{OWNER_UID}={uid}"
    clusters = child_marks.annotated(run, owner) | child_marks.noted(run, owner)
    # With no list left, a cluster whose cache is unknown may have children too, and is waited for.
    is_listed, child_caches = bool(clusters), run.declared_access.child_caches
    for kind in (*run.controller.owns, *([child_caches.inventories.kind] if child_caches else ())):
        clusters |= backend.clusters_with(kind, selector, partial=is_listed)
    for cluster in sorted(clusters):
        with suppress(ClusterGone):  # A cluster that has been removed keeps its children.
            removal.remove_children(backend.in_cluster(cluster), uid, orphan=orphan, has_heir=has_heir)
    run.deletions.park_if_held()
    for cluster in sorted(clusters):
        wait_for_children_left_out(backend.in_cluster(cluster), uid)
    child_marks.delete_witnesses(backend, owner)


def wait_for_children_left_out(backend: RunBackend, owner_uid: str) -> None:
    """A run without --only-namespace may have made some. An account that may not look cannot wait."""
    registry = backend.run.runtime.controller_registry
    for owned in registry.declared[backend.run.controller.name].owns if registry.scope.namespaces else ():
        kind = without_selectors(registry.guarded(owned))
        for namespace in set(kind.namespaces or [""]) - set(registry.scope.namespaces):
            with suppress(ClusterGone, Forbidden, NotServed):
                for child in backend.list_live(kind, namespace, f"{OWNER_UID}={owner_uid}"):
                    if (key := key_of(backend.name, child)).namespace not in registry.scope.namespaces:
                        raise Parked(
                            f"it has the child {kind.kind} {key}, which --only-namespace leaves out",
                            after=_LEFT_OUT_RECHECK,
                        )
