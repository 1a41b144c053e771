"""One run's deletions and clean-ups, each of which is counted or held."""

import logging
from collections.abc import Sequence

from ...logs import repeats
from ...model.errors import WireloomError
from ...model.keys import Key
from ...model.kinds import Kind, type_name
from ...model.objects import Object, is_terminating, key_of
from ...store.deletions.brakes import APPROVE, Brake, Deletion
from ...store.reads import Parked
from ...store.work_items import WorkItem
from ..runtime import Runtime
from .limits import limit_of

RECHECK = 60.0  # A held key runs this often, in case it now meets a worker with a higher limit.
_LEASE_RECHECK = 5.0
_MOST_NAMED = 3


class DeletionGate:
    """A held deletion sends nothing. The run goes on where it safely can, and then ends as parked."""

    def __init__(self, runtime: Runtime, ticket: str, item: WorkItem) -> None:
        self._runtime = runtime
        self._ticket = ticket
        self._item = item
        self._limit = limit_of(runtime.max_deletes, item.controller)
        self._held: dict[str, Deletion] = {}
        self._places: set[str] = set()  # of the held objects
        self.clean_up: Deletion | None = None  # of which all further deletions of this run are a part

    @property
    def is_limited(self) -> bool:
        return self._limit is not None and not self._runtime.withholds_writes

    @property
    def held(self) -> list[Deletion]:
        return list(self._held.copy().values())

    def begin_clean_up(self, kind: str, key: Key, uid: str) -> Deletion:
        """Say that the rest of the run cleans up after that object. Nothing is counted yet."""
        self.clean_up = Deletion(f"{uid}/{self._item.key.cluster}", "clean-up", kind, str(key))
        return self.clean_up

    def admit_clean_up(self) -> None:
        """Call this before the operator's clean-up function. It parks the key if that is held."""
        assert self.clean_up
        if self.is_limited:
            self.admit(self._budget(), self.clean_up)
        self.park_if_held()

    def admit_object(self, cluster: str, kind: Kind, obj: Object) -> bool:
        """Whether the object may be deleted now."""
        if not (self.is_limited and self._runtime.scope.includes(cluster)) or is_terminating(obj):
            return True
        key = key_of(cluster, obj)
        place = _place(kind, str(key))
        # Clusters that were made from one image or backup have the same UIDs.
        deletion = Deletion(f"{place} {obj['metadata'].get('uid', '')}", "delete", kind.kind, str(key))
        if not (is_admitted := self.admit(self._budget(), deletion)):
            self._places.add(place)
        return is_admitted

    def admit(self, brake: Brake, deletion: Deletion) -> bool:
        store, part_of = self._runtime.store.deletions, self.clean_up.id if self.clean_up else ""
        while (
            verdict := store.admit(self._ticket, self._item, brake, deletion, part_of=part_of)
        ) == "unknown":
            try:
                self._runtime.latches.sync()
            except WireloomError as error:
                reason = f"it deletes nothing until it knows whether deletions are held, and {error}"
                raise Parked(reason, after=_LEASE_RECHECK) from None
        if verdict == "admitted":
            return True
        self._held[deletion.id] = deletion
        if self.clean_up:  # What a clean-up deletes next is not known, so it is approved as a whole.
            self._held.setdefault(self.clean_up.id, self.clean_up)
        if verdict == "unsaved":
            self._save_latch()
        return False

    def _save_latch(self) -> None:
        """If this fails, the deletion is held all the same, and the watchers keep trying."""
        try:
            self._runtime.latches.sync()
        except WireloomError as error:
            message = "held deletions would not outlast a loss of Redis"
            repeats.log("latches", logging.WARNING, message, error=str(error))

    def _budget(self) -> Brake:
        assert self._limit is not None
        return Brake(name=self._item.controller, limit=self._limit, setting=self._limit)

    def park_if_held(self) -> None:
        """Call this before a step that takes the run's deletions for done."""
        if self._held:
            raise Parked(self.reason, after=RECHECK)

    def park_if_clean_up_is_held(self) -> None:
        """A clean-up's later steps usually count on its earlier ones."""
        if self.clean_up:
            self.park_if_held()

    def park_if_object_is_held(self, cluster: str, kind: Kind, name: str) -> None:
        """A write that follows an object's deletion is meant for its successor, or for its last moments."""
        if self._places and _place(kind, f"{cluster}/{name}") in self._places:
            self.park_if_held()

    @property
    def reason(self) -> str:
        return held_in_words(self._item, self.held)


def held_in_words(item: WorkItem, held: Sequence[Deletion]) -> str:
    if withdrawal := next((one for one in held if one.action == "withdraw"), None):
        return (
            "its withdrawal is held, since the object would leave several clusters: select them again, "
            f"or run `{APPROVE} {withdrawal.object} --controller {item.controller}`"
        )
    named = ", ".join(
        f"{'deleting' if one.action == 'delete' else 'the clean-up of'} {one.kind} {one.object}"
        for one in held[:_MOST_NAMED]
    )
    more = f" and {len(held) - _MOST_NAMED} more" if len(held) > _MOST_NAMED else ""
    return f"--max-deletes holds {named}{more} until `{APPROVE} {item.key} --controller {item.controller}`"


def _place(kind: Kind, key: str) -> str:
    return f"{type_name(kind)} {key}"
