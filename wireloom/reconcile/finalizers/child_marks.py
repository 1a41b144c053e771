"""What an owner carries while it has children that Kubernetes cannot collect.

Before such a child is written, its owner gets a finalizer, an annotation of the same name that lists the
clusters with children, and a witness. Other writers may overwrite the first two, so the key's memo has a
copy that restores them.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

from ...client.backend import fetch
from ...client.writer import Writer
from ...model.errors import NotServed
from ...model.kinds import NAMESPACE, Kind
from ...model.objects import Object, finalizers_of
from ..run import Run
from ..run_backend import RunBackend
from .orphaning import Witness
from .patches import with_finalizer

_SLOT = "remote-children/"  # The owner's UID completes the name of this slot of the memo.


class _Note(NamedTuple):
    identity: str = ""  # of the owner's cluster
    clusters: str = ""  # with commas


def annotated(run: Run, owner: Object) -> set[str]:
    annotations = owner["metadata"].get("annotations") or {}
    lists = (annotations.get(name, "") for name in run.controller.children_finalizers)
    return {cluster for listed in lists for cluster in listed.split(",") if cluster}


def noted(run: Run, owner: Object) -> set[str]:
    return set(filter(None, _note(run, owner).clusters.split(",")))


def note(run: Run, owner: Object, clusters: Collection[str]) -> None:
    identity = _note(run, owner).identity or run.member(run.key.cluster).identity
    text = " ".join(_Note(identity, ",".join(sorted(clusters))))
    run.memo[_SLOT + owner["metadata"]["uid"]] = text if clusters else ""


def _note(run: Run, owner: Object) -> _Note:
    slot = _SLOT + owner["metadata"]["uid"]
    return _Note(*run.memo.get(slot, run.assignment.memo.get(slot, "")).split(" ", 1))


def was_renamed(run: Run, owner: Object) -> bool:
    return not set(run.controller.children_finalizers[1:]).isdisjoint(finalizers_of(owner))


def put(backend: RunBackend, owner: Object, clusters_for: Callable[[Object], set[str]]) -> None:
    """Give the owner all three, in place of those of the controller's earlier names."""
    run, (name, *earlier) = backend.run, backend.run.controller.children_finalizers
    clusters: set[str] = set()

    def marks(current: Object) -> Object:
        clusters.update(clusters_for(current))
        kept = [one for one in with_finalizer(current, name) if one not in earlier]
        annotations = dict.fromkeys(earlier) | {name: ",".join(sorted(clusters))}
        return {"metadata": {"finalizers": kept, "annotations": annotations}}

    Writer(backend).revise(owner, marks)
    if not run.runtime.scope.read_only:
        note(run, owner, clusters)
    if backend.may_write:
        witness, memo = Witness(owner, name), backend.memo
        version = owner["metadata"].get("resourceVersion", "")  # Any change has a lost witness replaced.
        if memo.get(witness.name) != version:
            backend.call(lambda api, timeout: witness.ensure(api, backend.manager, timeout))
        memo[witness.name] = version
        for one in earlier if was_renamed(run, owner) else ():
            backend.call(Witness(owner, one).delete)


def was_orphaned(backend: RunBackend, owner: Object) -> bool:
    return any(backend.call(witness.saw_orphaning) for witness in _witnesses(backend.run, owner))


def delete_witnesses(backend: RunBackend, owner: Object) -> None:
    for witness in _witnesses(backend.run, owner) if backend.may_write else ():
        backend.call(witness.delete)


def _witnesses(run: Run, owner: Object) -> list[Witness]:
    return [Witness(owner, name) for name in run.controller.children_finalizers]


def vanished_owners(run: Run, present: Object | None) -> Iterator[Object]:
    """An owner that has lost our finalizer goes at once. Its note stays until the caller clears it."""
    for slot, text in run.assignment.memo.items():
        uid = slot.removeprefix(_SLOT)
        if text and uid != slot and not (present and present["metadata"]["uid"] == uid):
            run.memo[slot] = text
            yield {"metadata": {"namespace": run.key.namespace, "name": run.key.name, "uid": uid}}


def was_deleted(backend: RunBackend, vanished: Object) -> bool:
    run, key = backend.run, backend.run.key

    def uid_of(kind: Kind, namespace: str, name: str) -> str:
        with suppress(NotServed):
            if live := fetch(backend, kind, namespace, name):
                return str(live["metadata"]["uid"])
        return ""

    if uid_of(run.declared_access.readable[0].kind, key.namespace, key.name) == vanished["metadata"]["uid"]:
        return False
    # A cluster that has been built again lacks the owner too, and nobody has deleted it.
    return uid_of(NAMESPACE, "", "kube-system") == _note(run, vanished).identity != ""
