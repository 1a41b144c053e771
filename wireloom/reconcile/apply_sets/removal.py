"""Taking children out of one cluster: deleting them, or releasing those that must stay."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from ...client.backend import fetch
from ...client.writer import Writer
from ...model.apply_sets import marks
from ...model.apply_sets.inventory import Entry
from ...model.apply_sets.marks import ApplySet
from ...model.apply_sets.order import is_custom, rank_of
from ...model.errors import Conflict, Forbidden, NotFound, NotServed
from ...model.kinds import NAMESPACE, Kind, kind_of, without_selectors
from ...model.objects import Object, is_terminating, key_of, version_of
from ...model.ownership import OWNER_UID
from ...model.patching.managed_fields import entries_of
from ...store.reads import Parked
from ..run_backend import RunBackend
from .stored_inventory import StoredInventory, apply_set_in, unlistable

PATIENCE = 120.0  # how long one object of a set is waited for
_RECHECK = 5.0
_ATTEMPTS = 5


def remove_children(backend: RunBackend, owner_uid: str, *, orphan: bool, has_heir: bool) -> None:
    """All of an owner's. With `orphan` each is released. A new owner of that name is its heir.

    Some may be held, which the caller must check before it takes them for gone.
    """
    apply_set = apply_set_in(backend, owner_uid)
    candidates, refusals = _candidates(backend, apply_set, has_heir=has_heir)
    is_done = remove(backend, apply_set, candidates, partial(_is_child, backend, apply_set), orphan=orphan)
    if refusals:
        raise refusals[0]
    if is_done:
        StoredInventory(backend, apply_set).delete()


def has_children(backend: RunBackend, owner_uid: str) -> bool:
    """Whether the owner has any here that are not going already."""
    apply_set = apply_set_in(backend, owner_uid)
    candidates, _ = _candidates(backend, apply_set, has_heir=False)
    return any(not is_terminating(obj) and _is_child(backend, apply_set, obj) for obj in candidates)


def _candidates(
    backend: RunBackend, apply_set: ApplySet, *, has_heir: bool
) -> tuple[list[Object], list[Forbidden]]:
    """The objects with the owner's labels, and the errors for the entries that may no longer be listed."""

    def selectors(kind: Kind) -> list[str]:
        """A shared object has no owner's UID, so it may by now be the heir's."""
        shared = apply_set.selectors if marks.is_shareable(kind) and not has_heir else []
        return [f"{OWNER_UID}={apply_set.uid}", *shared]

    found, refusals = list[Object](), list[Forbidden]()
    for owned in backend.run.controller.owns:
        for namespace in owned.namespaces or [""]:
            with suppress(NotServed):
                found += _listed(backend, owned, namespace, selectors(owned))
    for entry in sorted(StoredInventory(backend, apply_set).read(live=True).entries):
        try:
            found += listed_live(backend, entry, selectors(entry.kind))
        except Forbidden as error:
            refusals.append(error)
    return found, refusals


def _is_child(backend: RunBackend, apply_set: ApplySet, obj: Object) -> bool:
    if marks.sets_of(obj):
        return apply_set.has(obj)
    is_marked = obj["metadata"].get("labels", {}).get(OWNER_UID) == apply_set.uid
    return is_marked and not (backend.run.controller.is_delivery and _is_another_controllers(backend, obj))


def _is_another_controllers(backend: RunBackend, child: Object) -> bool:
    """The marks name only the owner, which may have children of other controllers that still want them."""
    kind, key = backend.run.runtime.controller_registry.guarded(kind_of(child)), key_of(backend.name, child)
    live, prefix = fetch(backend, kind, key.namespace, key.name), f"{backend.run.runtime.installation}-"
    managers = {entry.get("manager", "").partition("/")[0] for entry in entries_of(live or child)}
    is_ours = not managers.isdisjoint([backend.manager, *backend.previous_managers])
    return not is_ours and any(manager.startswith(prefix) for manager in managers)


def listed_live(backend: RunBackend, entry: Entry, selectors: Iterable[str]) -> list[Object]:
    """In any version that the cluster serves, since the entry's own may have been retired."""
    for kind in _versions_of(backend, entry.kind):
        try:
            return _listed(backend, kind, entry.namespace, selectors)
        except NotServed:
            continue
        except Forbidden as error:
            raise unlistable(entry, error) from None
    return []


def _versions_of(backend: RunBackend, kind: Kind) -> Iterator[Kind]:
    yield kind
    for path in backend.call(lambda api, _: api.openapi("/openapi/v3")).get("paths") or ():
        if path.startswith(f"apis/{kind.group}/"):
            yield Kind(path.removeprefix("apis/"), kind.kind)


def _listed(backend: RunBackend, kind: Kind, namespace: str, selectors: Iterable[str]) -> list[Object]:
    """Ask the server, without the kind's selectors: a child that a cache lacks would be left for good."""
    wide = without_selectors(backend.run.runtime.controller_registry.guarded(kind))
    try:
        return [obj for selector in selectors for obj in backend.list_live(wide, namespace, selector)]
    except Forbidden:
        # Our Role goes with its namespace, so a refusal is expected in one that is gone or going.
        if not namespace or ((live := fetch(backend, NAMESPACE, "", namespace)) and not is_terminating(live)):
            raise
    return []


def remove(
    backend: RunBackend,
    apply_set: ApplySet,
    candidates: Iterable[Object],
    is_due: Callable[[Object], bool],
    *,
    orphan: bool = False,
) -> bool:
    """False if a deletion is held.

    Custom resources go first and are waited for, since the rest may include what finalizes them.
    """
    due = {marks.identity_of(obj): obj for obj in candidates if is_due(obj)}
    awaited: list[Object] = []
    is_done = True
    for obj in sorted(due.values(), key=rank_of, reverse=True):
        if not is_custom(obj):
            _wait_for(awaited)
        is_done &= _remove_one(backend, apply_set, obj, is_due, orphan=orphan)
        if is_custom(obj) and apply_set.has(obj) and not (orphan or backend.run.read_only):
            awaited += filter(None, [_current(backend, obj)])
    return is_done


def _wait_for(deleted: Iterable[Object]) -> None:
    for obj in filter(is_terminating, deleted):
        began = datetime.fromisoformat(obj["metadata"]["deletionTimestamp"])
        if abs((datetime.now(UTC) - began).total_seconds()) < PATIENCE:
            name = obj["metadata"]["name"]
            raise Parked(f"{obj['kind']} {name} is being finalized, and the rest go after it", after=_RECHECK)


def _remove_one(
    backend: RunBackend, apply_set: ApplySet, obj: Object, is_due: Callable[[Object], bool], *, orphan: bool
) -> bool:
    """Each write names the version that was judged, so that a new `wireloom.io/keep` is never missed."""
    writer = Writer(backend)
    for attempt in range(1, _ATTEMPTS + 1):
        may_be_protected = backend.run.controller.is_delivery or apply_set.has(obj)
        try:
            if orphan or apply_set.is_shared(obj) or (may_be_protected and marks.is_protected(obj)):
                with suppress(NotFound):
                    writer.patch(obj, apply_set.release(obj), version=version_of(obj))
            elif backend.run.deletions.admit_object(backend.name, kind_of(obj), obj):
                version = version_of(obj) if may_be_protected else ""
                writer.delete(obj, version=version, propagation="Background")
            else:
                return False
            break
        except Conflict:
            if attempt == _ATTEMPTS:
                raise
        if not ((live := _current(backend, obj, live=True)) and is_due(live)):
            break
        obj = live
    return True


def _current(backend: RunBackend, obj: Object, *, live: bool = False) -> Object | None:
    kind = backend.run.runtime.controller_registry.guarded(kind_of(obj))
    key = key_of(backend.name, obj)
    return backend.current(kind, key.namespace, key.name, live=live)
