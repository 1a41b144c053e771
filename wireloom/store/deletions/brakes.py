"""Counting deletions against a limit, and listing and approving those that are held."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias, cast

import orjson

from .. import records
from ..redis.connection import Repository
from ..work_items import WorkItem

WINDOW = 600  # the seconds for which a deletion counts
APPROVE = "wireloom deletes approve"

# "unsaved" is held, by a latch that the Lease may lack. With "unknown", Redis must first be told the latches.
Verdict: TypeAlias = Literal["admitted", "held", "unsaved", "unknown"]


@dataclass(frozen=True)
class Deletion:
    id: str  # It has the object's UID, and the cluster in which it happens.
    action: Literal["delete", "clean-up", "withdraw"]
    kind: str
    object: str  # as cluster/namespace/name


@dataclass(frozen=True, kw_only=True)
class Brake:
    name: str  # a controller's, which may be followed by a slash and more
    limit: int
    setting: int = 0  # the flag's value; one that is higher than when the brake latched gives it more room
    group: str = ""  # Each group has a count of its own.
    together: Sequence[str] = ()  # the ids of deletions that must all fit the limit before any is made


@dataclass(frozen=True)
class Withdrawal:
    """The clusters that one fan-out object is leaving, and from how many it may go unapproved."""

    leaving: Mapping[str, float] = field(default_factory=dict)  # since when
    limit: int = 1


def withdrawal_brake(controller: str) -> str:
    return f"{controller}/withdrawals"


def controller_of(brake: str) -> str:
    return brake.partition("/")[0]


def encode_held(deletions: Iterable[Deletion]) -> str:
    return orjson.dumps(list(deletions)).decode()


class Deletions(Repository):
    """A run's list of what is held is stored by `settle.lua`, which also drops it."""

    def admit(
        self, ticket: str, item: WorkItem, brake: Brake, deletion: Deletion, *, part_of: str = ""
    ) -> Verdict:
        """`part_of` is the id of a clean-up, whose approval covers this deletion too."""
        args = {"ticket": ticket, "item": str(item), "brake": brake, "id": deletion.id, "part_of": part_of}
        args |= {"listed": encode_held([deletion]), "window": WINDOW}
        return cast(Verdict, self._connection.run("deletions/admit", args).decode())

    def held_keys(self) -> set[WorkItem]:
        """One short call if nothing is held."""
        members = self._connection.scan_all("ZSCAN", self._keys.held_keys)
        return {WorkItem.parse(member.rpartition("\0")[2]) for member in members}

    def held(self) -> dict[WorkItem, list[Deletion]]:
        found = sorted(self._connection.scan_all("HSCAN", self._keys.held_deletions).items())
        return {WorkItem.parse(item): records.decode(list[Deletion], text) for item, text in found}

    def held_of(self, item: WorkItem) -> list[Deletion]:
        text = self._connection.hget(self._keys.held_deletions, str(item))
        return records.decode(list[Deletion], text or "[]")

    def approve(self, held: Mapping[WorkItem, Sequence[Deletion]]) -> None:
        """Let these go, and wake their keys."""
        rows = [(str(item), id) for item, some in held.items() for id in (*(one.id for one in some), "")]
        self._connection.run_all("deletions/approve", {}, rows)

    def drop(self, items: Iterable[WorkItem]) -> None:
        self._connection.run_all("deletions/drop", {}, [[str(item)] for item in items])

    def withdrawal(self, coordinator: str) -> Withdrawal:
        return records.decode(Withdrawal, self._connection.hget(self._keys.withdrawals, coordinator) or "{}")

    def note_withdrawal(self, coordinator: str, withdrawal: Withdrawal) -> None:
        self._connection.command("HSET", self._keys.withdrawals, coordinator, records.encode(withdrawal))
