"""Collecting the children that Kubernetes cannot: those in another namespace or cluster than their owner.

Before such a child is written, its owner gets a finalizer, and an annotation of the same name that lists the
clusters with children. Other writers may overwrite both, so the key's memo has a copy that restores them.
"""

from contextlib import nullcontext, suppress
from typing import NamedTuple

from ...client.backend import fetch
from ...client.writer import Writer
from ...model.errors import ClusterGone, Forbidden, NotServed, UsageError, WireloomError
from ...model.kinds import NAMESPACE, Kind, kind_of, same_type, without_selectors
from ...model.objects import Object, finalizers_of, is_terminating, key_of
from ...model.ownership import OWNER, OWNER_UID
from ...store.reads import Parked
from ..run import Run
from ..run_backend import RunBackend
from .orphaning import Witness
from .patches import remove_finalizers, with_finalizer

_SLOT = "remote-children/"  # The owner's UID completes the name of this slot of the memo.
_LEFT_OUT_RECHECK = 60.0  # No watch tells when a child outside --only-namespace has gone.


class _Note(NamedTuple):
    identity: str = ""  # of the owner's cluster
    clusters: str = ""  # with commas


def expect(backend: RunBackend, owner: Object, kind: Kind, cluster: str) -> None:
    """Call this before a child is written in `cluster`. `backend` is the key's own cluster."""
    run, controller = backend.run, backend.run.controller
    where = backend.origin(owner["metadata"]["uid"]) or key_of(backend.name, owner)
    if not (controller.kind and same_type(controller.kind, kind_of(owner)) and where == run.key):
        raise UsageError(
            f"only the key's own object can own a {kind.kind} in another namespace or cluster, "
            "since no other would be cleaned up after"
        )
    if not any(same_type(kind, owned) for owned in controller.owns):
        raise UsageError(f"controller {controller.name} gives a {kind.kind} an owner: add {kind} to owns=")
    with run.marking:
        _mark(backend, owner, {cluster})


def restore_marks(backend: RunBackend, owner: Object) -> None:
    """Put back what another writer has removed, and replace the marks of the controller's earlier names."""
    earlier = backend.run.controller.children_finalizers[1:]
    if _noted_clusters(backend.run, owner) or set(earlier) & set(finalizers_of(owner)):
        _mark(backend, owner, set())


def _mark(backend: RunBackend, owner: Object, added: set[str]) -> None:
    run, (name, *earlier) = backend.run, backend.run.controller.children_finalizers
    clusters = added | _noted_clusters(run, owner)
    was_renamed = bool(set(earlier) & set(finalizers_of(owner)))

    def marks(current: Object) -> Object:
        clusters.update(_annotated_clusters(run, current))
        kept = [one for one in with_finalizer(current, name) if one not in earlier]
        annotations = dict.fromkeys(earlier) | {name: ",".join(sorted(clusters))}
        return {"metadata": {"finalizers": kept, "annotations": annotations}}

    Writer(backend).revise(owner, marks)
    identity = run.member(backend.name).identity
    backend.memo[_SLOT + owner["metadata"]["uid"]] = " ".join(_Note(identity, ",".join(sorted(clusters))))
    if backend.may_write:
        witness, memo = Witness(owner, name), backend.memo
        version = owner["metadata"].get("resourceVersion", "")  # Any change has a lost witness replaced.
        if memo.get(witness.name) != version:
            backend.call(lambda api, timeout: witness.ensure(api, backend.manager, timeout))
        memo[witness.name] = version
        for one in earlier if was_renamed else ():
            backend.call(Witness(owner, one).delete)


def may_exist(run: Run, owner: Object) -> bool:
    held = set(run.controller.children_finalizers) & set(finalizers_of(owner))
    return bool(held or _annotated_clusters(run, owner) or _noted_clusters(run, owner))


def collect(backend: RunBackend, owner: Object) -> None:
    """Settle a terminating owner's children, and let it go."""
    _settle(backend, owner)
    if set(names := backend.run.controller.children_finalizers) & set(finalizers_of(owner)):
        remove_finalizers(backend, owner, names)


def collect_after_vanished_owners(backend: RunBackend, present: Object | None) -> None:
    """An owner that has lost our finalizer goes at once. `present` is what the key has now, if anything."""
    run = backend.run
    for slot, note in run.assignment.memo.items():
        uid = slot.removeprefix(_SLOT)
        if note and uid != slot and not (present and present["metadata"]["uid"] == uid):
            run.memo[slot] = note
            # A new object of that name does not wait for the clusters of the old one.
            with suppress(WireloomError, Parked) if present else nullcontext():
                owner = {"metadata": {"namespace": run.key.namespace, "name": run.key.name, "uid": uid}}
                if _was_deleted(backend, owner):
                    _settle(backend, owner)
                run.memo[slot] = ""


def _was_deleted(backend: RunBackend, owner: Object) -> bool:
    run, key = backend.run, backend.run.key

    def uid_of(kind: Kind, namespace: str, name: str) -> str:
        with suppress(NotServed):
            if live := fetch(backend, kind, namespace, name):
                return str(live["metadata"]["uid"])
        return ""

    if uid_of(run.declared_access.readable[0].kind, key.namespace, key.name) == owner["metadata"]["uid"]:
        return False
    # A cluster that has been built again lacks the owner too, and nobody has deleted it.
    return uid_of(NAMESPACE, "", "kube-system") == _note(run, owner).identity != ""


def _settle(backend: RunBackend, owner: Object) -> None:
    """Delete the children or, after `--cascade=orphan`, release them."""
    run, controller = backend.run, backend.run.controller
    witnesses = [Witness(owner, name) for name in controller.children_finalizers]
    spared = any(backend.call(witness.saw_orphaning) for witness in witnesses)
    selector = f"{OWNER_UID}={owner['metadata']['uid']}"
    clusters = _annotated_clusters(run, owner) | _noted_clusters(run, owner)
    # With no list left, a cluster whose cache is unknown may have children too, and is waited for.
    is_listed = bool(clusters)
    for kind in controller.owns:
        clusters |= backend.clusters_with(kind, selector, partial=is_listed)
    for cluster in sorted(clusters):
        there = backend.in_cluster(cluster)
        with suppress(ClusterGone):  # A cluster that has been removed keeps its children.
            for child in (one for kind in controller.owns for one in _children(there, kind, selector)):
                if spared:
                    unmarked = {"labels": {OWNER_UID: None}, "annotations": {OWNER: None}}
                    Writer(there).patch(child, {"metadata": unmarked}, version="")
                else:
                    Writer(there).delete(child, version="", propagation="Background")
    for cluster in sorted(clusters) if run.runtime.scope.namespaces else ():
        _wait_for_children_left_out(backend.in_cluster(cluster), selector)
    for witness in witnesses if backend.may_write else ():
        backend.call(witness.delete)


def _wait_for_children_left_out(backend: RunBackend, selector: str) -> None:
    """A run without --only-namespace may have made some. An account that may not look cannot wait."""
    registry = backend.run.runtime.controller_registry
    for owned in registry.declared[backend.run.controller.name].owns:
        kind = without_selectors(registry.guarded(owned))
        for namespace in set(kind.namespaces or [""]) - set(registry.scope.namespaces):
            with suppress(ClusterGone, Forbidden, NotServed):
                for child in backend.list_live(kind, namespace, selector):
                    if (key := key_of(backend.name, child)).namespace not in registry.scope.namespaces:
                        raise Parked(
                            f"it has the child {kind.kind} {key}, which --only-namespace leaves out",
                            after=_LEFT_OUT_RECHECK,
                        )


def _children(backend: RunBackend, kind: Kind, selector: str) -> list[Object]:
    """Ask the server, without the kind's selectors: a child that a cache lacks would be left for good."""
    wide, found = without_selectors(backend.run.runtime.controller_registry.guarded(kind)), []
    for namespace in wide.namespaces or [""]:
        try:
            found += backend.list_live(wide, namespace, selector)
        except NotServed:
            return []
        except Forbidden:
            # Our Role goes with its namespace, so a refusal is expected in one that is gone or going.
            if not namespace or (
                (live := fetch(backend, NAMESPACE, "", namespace)) and not is_terminating(live)
            ):
                raise
    return found


def _annotated_clusters(run: Run, owner: Object) -> set[str]:
    annotations = owner["metadata"].get("annotations") or {}
    lists = (annotations.get(name, "") for name in run.controller.children_finalizers)
    return {cluster for listed in lists for cluster in listed.split(",") if cluster}


def _note(run: Run, owner: Object) -> _Note:
    slot = _SLOT + owner["metadata"]["uid"]
    return _Note(*(run.memo.get(slot) or run.assignment.memo.get(slot, "")).split(" ", 1))


def _noted_clusters(run: Run, owner: Object) -> set[str]:
    return set(filter(None, _note(run, owner).clusters.split(",")))
