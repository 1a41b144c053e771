"""One call of `apply_all`: record the kinds, apply each object, and prune only if all went well."""

import time
from collections.abc import Sequence
from itertools import groupby

import structlog

from ...client import payloads
from ...model.apply_sets.inventory import Entry, Inventory
from ...model.apply_sets.marks import identity_of
from ...model.apply_sets.order import is_custom, rank_of
from ...model.errors import Forbidden, NotServed, Unreachable, UsageError, WireloomError
from ...model.objects import Object
from ...store.errors import Fenced, StoreUnavailable
from ...store.reads import Parked
from ..run import RunEnded
from ..run_backend import RunBackend
from . import removal
from .manifests import Manifest, checked_manifests
from .member import NotYet, apply_member
from .stored_inventory import StoredInventory, apply_set_in

_WAITING_SINCE = "apply-all/"  # With a cluster's name, a slot of the memo.
_SHORTEST_WAIT, _LONGEST_WAIT = 0.2, 5.0
_CRD_PATIENCE = 10.0  # of a caller that runs no timers
_MOST_NAMED = 3

log = structlog.get_logger()


def apply_all(backend: RunBackend, given: Sequence[Object], owner: Object, *, adopt: bool) -> list[Object]:
    run = backend.run
    run.require_own_object(owner, "what apply_all makes")
    if backend.name in run.applied_sets:
        raise UsageError(
            f"apply_all was called twice for cluster {backend.name}, and the second call would prune "
            "the objects of the first: pass them all to one"
        )
    manifests = checked_manifests(backend, given)
    if not backend.may_add_child(owner, recheck=False):
        return [payloads.stand_in(one.body) for one in manifests]
    backend.expect_children(owner)
    run.applied_sets.add(backend.name)
    try:
        return _SetApply(backend, manifests, owner, adopt=adopt).run()
    except BaseException:
        run.applied_sets.discard(backend.name)
        raise


class _SetApply:
    """One object's failure does not stop the others, since one of them may be what mends it."""

    def __init__(
        self, backend: RunBackend, manifests: Sequence[Manifest], owner: Object, *, adopt: bool
    ) -> None:
        self._backend = backend
        self._manifests = manifests
        self._owner = owner
        self._adopt = adopt
        self._set = apply_set_in(backend, owner["metadata"]["uid"])
        self._inventory = StoredInventory(backend, self._set)
        self._stored: dict[tuple[str, str, str], Object] = {}
        self._errors: list[WireloomError] = []
        self._entries: set[Entry] = set()

    def run(self) -> list[Object]:
        in_order = sorted(self._manifests, key=lambda one: rank_of(one.body))
        # Custom kinds are recorded in a step of their own, since they may be served only after the rest.
        for _, step in groupby(in_order, key=lambda one: is_custom(one.body)):
            for manifest in self._recorded(list(filter(self._is_served, step))):
                self._apply(manifest)
        self._raise_errors()
        self._prune()
        return [self._stored[identity_of(one.body)] for one in self._manifests]

    def _is_served(self, manifest: Manifest) -> bool:
        backend, run = self._backend, self._backend.run
        may_poll = manifest.has_own_crd and not (run.runtime.has_timers or run.read_only or self._errors)
        give_up = time.monotonic() + _CRD_PATIENCE * may_poll
        while True:
            try:
                backend.resource(manifest.kind)
                return True
            except NotServed as error:
                if time.monotonic() >= give_up:
                    self._note_unserved(manifest, error)
                    return False
            time.sleep(0.05)

    def _note_unserved(self, manifest: Manifest, error: NotServed) -> None:
        if not manifest.has_own_crd:
            self._errors.append(NotServed(f"{manifest}: {error}", code=error.code, reason=error.reason))
        elif self._backend.run.runtime.scope.read_only:
            where = f"{self._backend.name}/{manifest.namespace}/{manifest.name}"
            log.info("read-only: would create", kind=manifest.kind.kind, object=where)
            self._stored[identity_of(manifest.body)] = manifest.body
        else:
            self._errors.append(NotYet(f"{manifest} waits for the cluster to serve {manifest.kind}"))

    def _recorded(self, manifests: Sequence[Manifest]) -> list[Manifest]:
        """Those that may be written, now that the inventory has their kinds or needs none."""
        access, refused = self._backend.run.declared_access, set()
        entries = {Entry.of(one.body) for one in manifests if not access.names_owned(one.kind, one.namespace)}
        for entry in sorted(entries):
            try:
                self._inventory.require_listable(entry)
            except (Forbidden, NotServed) as error:
                self._errors.append(error)
                refused.add(entry)
        self._entries |= entries - refused
        self._inventory.add(Inventory(applied=frozenset(entries - refused)))
        return [one for one in manifests if Entry.of(one.body) not in refused]

    def _apply(self, manifest: Manifest) -> None:
        try:
            stored = apply_member(self._backend, self._set, manifest, self._owner, adopt=self._adopt)
        except (Unreachable, RunEnded, Fenced, StoreUnavailable):
            raise
        except WireloomError as error:
            self._errors.append(error)
        else:
            self._stored[identity_of(manifest.body)] = stored

    def _raise_errors(self) -> None:
        """What is not ready parks the key, which then holds no thread. After a while it counts as failed."""
        memo, slot = self._backend.memo, _WAITING_SINCE + self._backend.name
        if not self._errors:
            if memo.get(slot):
                memo[slot] = ""
            return
        if not (errors := [error for error in self._errors if not isinstance(error, NotYet)]):
            memo[slot] = since = memo.get(slot) or str(time.time())
            if (waited := time.time() - float(since)) < removal.PATIENCE:
                raise Parked(str(self._errors[0]), after=min(_LONGEST_WAIT, max(_SHORTEST_WAIT, waited / 4)))
            errors = [WireloomError(str(error)) for error in self._errors]
        if len(errors) == 1:
            raise errors[0]
        causes = "; ".join(map(str, errors[:_MOST_NAMED]))
        summary = f"{len(errors)} of {len(self._manifests)} objects failed, so nothing was pruned: {causes}"
        raise WireloomError(summary) from errors[0]

    def _prune(self) -> None:
        backend, selectors, unwatched = self._backend, self._set.selectors, list[str]()
        found = [
            obj
            for kind in backend.run.controller.owns
            if backend.has(kind)
            for selector in selectors
            for obj in backend.select(kind, None, selector, None, live=False)
        ]
        for entry in sorted(self._inventory.read().applied):
            if entry in self._entries:
                try:
                    found += backend.select_children(entry.kind, entry.namespace, selectors)
                    continue
                except Parked as parked:
                    unwatched += [str(parked)] * parked.failing
            # Nothing would find a member of a dropped entry later, so only the server's word will do.
            found += removal.listed_live(backend, entry, selectors)
        if removal.remove(backend, self._set, found, self._is_dropped):
            self._inventory.narrow(frozenset(self._entries))
        backend.run.deletions.park_if_clean_up_is_held()
        if unwatched:
            raise Parked(f"no drift is repaired unless rules= allows a watch. {unwatched[0]}")

    def _is_dropped(self, obj: Object) -> bool:
        """The UID shows an object that two API groups serve."""
        if identity_of(obj) in self._stored or not self._set.has(obj):
            return False
        return all(obj["metadata"]["uid"] != one["metadata"].get("uid") for one in self._stored.values())
