"""Which of a key's writes may be missing from the caches, and so must be read from the API server.

A run that ends in doubt marks its key as a suspect, and leaves a note in the memo that narrows the doubt. A
suspect without a valid note has had a run of which nothing is known, so all that it may change is in doubt.
Each live read goes into the caches and into the note, so that the next try need not repeat it.
"""

import threading
from collections.abc import Iterable
from typing import NamedTuple

import orjson

from ..model.names import digest
from ..store.work_items import LastFailure
from ..store.workqueue.tickets import Assignment, Claim, Tickets

SLOT = "doubts"


class Write(NamedTuple):
    """A write that has been sent, and has had no answer."""

    scope: str  # one kind in one cluster
    name: str  # `namespace/name`, which ends in the slash if the server was to choose the name
    version: str  # of the object before the write, or empty if there was none
    sent_at: float  # tells two writes to one object apart


class Doubts:
    """What one run doubts. Call `checked…` and `answered` only once the batch's snapshot has the reply."""

    def __init__(self, assignment: Assignment, claim: Claim) -> None:
        self._assignment = assignment
        self._claim = claim
        self._lock = threading.Lock()  # The note of a run that has timed out is taken from another thread.
        self.follows_lost_run = assignment.suspect
        self._everything = assignment.suspect
        self._earlier: set[Write] = set()
        self._own: set[Write] = set()
        self._checked: set[str] = set()  # digests of the objects and lists that have been read live since

    def __bool__(self) -> bool:
        return bool(self._everything or self._earlier or self._own)

    def take_up_note(self, tickets: Tickets) -> None:
        """A note serves one run. If that run is lost, the next finds none and doubts everything."""
        earlier = self._assignment
        if not (earlier.suspect and SLOT in earlier.memo):
            return
        rest = {slot: text for slot, text in earlier.memo.items() if slot != SLOT}
        last_ticket = tickets.replace_memo(self._claim.ticket, earlier.item, rest)
        note = orjson.loads(earlier.memo[SLOT])
        # A worker of a release that has no such notes leaves one in place, but changes the id.
        if note.get("run") == _run_id(last_ticket, earlier.last_failure) and not self._claim.caches_doubted:
            with self._lock:
                self._earlier, self._checked = {Write(*one) for one in note["writes"]}, set(note["checked"])
                self._everything, self.follows_lost_run = note["everything"], False

    def note(self, last_failure: LastFailure | None) -> str:
        with self._lock:
            note = {
                "run": _run_id(self._claim.ticket, last_failure),
                "everything": self._everything,
                "writes": [*map(tuple, self._earlier | self._own)],
                "checked": [*self._checked],
            }
        return orjson.dumps(note).decode()

    def forget_earlier_runs(self) -> None:
        """A run that has finished has read all that it needs of their writes."""
        with self._lock:
            self._everything, self._earlier, self._checked = False, set(), set()

    def sending(self, write: Write) -> None:
        with self._lock:
            self._own.add(write)

    def answered(self, write: Write) -> None:
        """The server has refused the write, or has said what became of the object."""
        with self._lock:
            self._own.discard(write)

    def covers_object(self, scope: str, name: str) -> bool:
        if self._everything and digest([scope, name]) not in self._checked:
            return True
        return any(_is_named(write, name) for write in self._writes_in(scope))

    def covers_list(self, scope: str, query: str) -> bool:
        writes = self._writes_in(scope)
        return bool(self._everything or writes) and _list_id(scope, query, writes) not in self._checked

    def checked_object(self, scope: str, name: str, version: str) -> None:
        """The server has shown an object at `version`. Until that changes, a write to it may yet land."""
        if not self:
            return
        landed = [one for one in self._writes_in(scope) if _is_named(one, name) and one.version != version]
        with self._lock:
            self._earlier.difference_update(landed)
            self._own.difference_update(landed)
            if self._everything:
                self._checked.add(digest([scope, name]))

    def checked_list(self, scope: str, query: str) -> None:
        """Nothing shows that a create with no name has landed, so one list by a later run settles it."""
        writes = self._writes_in(scope)
        with self._lock:
            if self and all(one.name.endswith("/") and one in self._earlier for one in writes):
                self._checked.add(_list_id(scope, query, writes))

    def _writes_in(self, scope: str) -> list[Write]:
        with self._lock:
            return [write for write in self._earlier | self._own if write.scope == scope]


def _is_named(write: Write, name: str) -> bool:
    """A write to a cluster-scoped object may have given a namespace, which the server ignores."""
    return write.name.endswith(name) if name.startswith("/") else write.name == name


def _list_id(scope: str, query: str, writes: Iterable[Write]) -> str:
    """It covers the writes, so that a further one puts the list in doubt again."""
    return digest([scope, query, sorted(write.sent_at for write in writes)])


def _run_id(ticket: str, last_failure: LastFailure | None) -> str:
    return digest([ticket, last_failure and [last_failure.state, last_failure.error, last_failure.failures]])
