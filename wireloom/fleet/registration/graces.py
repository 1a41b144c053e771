"""The clusters whose Secrets have just gone. They are kept on a Lease too, so that a grace outlasts Redis."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from ...kube.client import KubeClient
from ...model.names import DOMAIN
from ...settings import Settings
from ...store import records
from ...store.membership.registry import Member
from ..lease_notes import LeaseNotes, Notes, lease_namespace


class Grace(NamedTuple):
    member: Member
    ends: float  # in seconds since the epoch

    @property
    def left(self) -> float:
        return self.ends - time.time()


@dataclass(frozen=True)
class _Note:
    """A Grace as it is stored."""

    member: str
    ends: float


class Graces(LeaseNotes):
    def __init__(self, home: KubeClient, settings: Settings) -> None:
        super().__init__(
            home, lease_namespace(settings), f"{settings.installation}.graces", f"{DOMAIN}/graces"
        )

    def running(self) -> list[Grace]:
        return list(_running(self.read()[0]).values())

    def add(self, graces: Sequence[Grace]) -> None:
        """Also drops those that have ended."""

        def edit(notes: Notes) -> Notes:
            kept = {name: notes[name] for name in _running(notes)}
            return kept | {one.member.name: _encode(one, kept.get(one.member.name)) for one in graces}

        self.change(edit)


def _encode(grace: Grace, stored: str | None) -> str:
    member = records.encode(grace.member, over=stored and records.decode(_Note, stored).member)
    return records.encode(_Note(member, grace.ends), over=stored)


def _running(notes: Notes) -> dict[str, Grace]:
    graces = {}
    for name, text in notes.items():
        with suppress(TypeError, ValueError):  # Someone has edited the note.
            note = records.decode(_Note, text)
            graces[name] = Grace(Member.decode(note.member), float(note.ends))
    return {name: grace for name, grace in graces.items() if grace.left > 0}
