"""Reading and writing the inventory of the key's object in one cluster."""

from collections.abc import Sequence

from ...client.writer import Writer
from ...model.apply_sets.inventory import Entry, Inventory, name_for
from ...model.apply_sets.marks import ApplySet
from ...model.errors import Forbidden
from ...model.kinds import Kind
from ...model.objects import Object, version_of
from ...model.ownership import OWNER_UID
from ...model.patching.patches import changes_nothing
from ..run_backend import RunBackend


def apply_set_in(backend: RunBackend, owner_uid: str) -> ApplySet:
    run, controller = backend.run, backend.run.controller
    assert controller.owner_kind
    return ApplySet(controller.declared_names, controller.owner_kind, run.owner_key, owner_uid, backend.name)


def record_child(backend: RunBackend, owner_uid: str, kind: Kind, namespace: str) -> None:
    """Call this before a child of `Kind.ANY` is written outside `apply_all`."""
    entry = Entry(kind.api_version, kind.kind, namespace)
    inventory = StoredInventory(backend, apply_set_in(backend, owner_uid))
    inventory.require_listable(entry)
    inventory.add(Inventory(others=frozenset([entry])))


def unlistable(entry: Entry, error: Forbidden) -> Forbidden:
    where = f" in namespace {entry.namespace}" if entry.namespace else ""
    advice = (
        "give rules= get, list, watch, create, patch and delete on it, and apply what `wireloom rbac` prints"
    )
    message = f"the operator may not list {entry.kind}{where}: {advice}. {error}"
    return Forbidden(message, code=error.code, reason=error.reason)


class StoredInventory:
    """It is empty, and never written, for a controller without `Kind.ANY`."""

    def __init__(self, backend: RunBackend, apply_set: ApplySet) -> None:
        self._backend = backend
        self._set = apply_set
        child_caches = backend.run.declared_access.child_caches
        self._kind = child_caches and child_caches.inventories.kind

    def read(self, *, live: bool = False) -> Inventory:
        return _union(self._objects(live=live))

    def require_listable(self, entry: Entry) -> None:
        """An entry that cannot be listed could never be shown to be empty, and so would never go."""
        if entry in self.read().entries:
            return
        kind, labels = (
            self._backend.run.runtime.controller_registry.guarded(entry.kind),
            f"{OWNER_UID}={self._set.uid}",
        )
        try:
            self._backend.call(
                lambda api, timeout: api.list(kind, entry.namespace, labels=labels, limit=1, timeout=timeout)
            )
        except Forbidden as error:
            raise unlistable(entry, error) from None

    def add(self, more: Inventory) -> None:
        """Call this before any object of those entries is written."""
        with self._backend.run.marking:
            objects = self._objects()
            self._write(objects, _union(objects) | more)

    def narrow(self, applied: frozenset[Entry]) -> None:
        """Call this once the set has no members outside those entries."""
        with self._backend.run.marking:
            objects = self._objects()
            self._write(objects, Inventory(applied, _union(objects).others))

    def delete(self) -> None:
        """An earlier or later owner of the same name keeps its own."""
        for obj in filter(None, self._objects()):
            if obj["metadata"].get("labels", {}).get(OWNER_UID) == self._set.uid:
                Writer(self._backend).delete(obj, version="", propagation="Background")

    def _objects(self, *, live: bool = False) -> list[Object | None]:
        """One for each name that the controller has had, its present one first."""
        if not (kind := self._kind):
            return []
        names = map(name_for, self._set.ids)
        return [self._backend.current(kind, kind.namespaces[0], name, live=live) for name in names]

    def _write(self, objects: Sequence[Object | None], inventory: Inventory) -> None:
        if not self._kind:
            return
        writer, (own, *earlier) = Writer(self._backend), objects
        if own and not changes_nothing(own, patch := {"metadata": inventory.metadata(self._set)}):
            writer.patch(own, patch, version=version_of(own))
        elif not own and inventory.entries:
            writer.create(inventory.manifest(self._set, self._kind), None, allow_loss=False)
        for obj in filter(None, earlier):
            writer.delete(obj, version=version_of(obj), propagation="Background")


def _union(objects: Sequence[Object | None]) -> Inventory:
    whole = Inventory()
    for obj in objects:
        whole |= Inventory.of(obj)
    return whole
