"""Which revisions are stable, and where each rollout stands. It is on a Lease, so that it outlasts Redis."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from ...fleet.lease_notes import LeaseNotes, Notes, lease_namespace
from ...kube.client import KubeClient
from ...model.errors import WireloomError
from ...model.names import DOMAIN, digest
from ...model.stages import Stages
from ...settings import FleetSettings
from ...store import records
from ...store.rollouts.reports import State

_NOTE = "ledger"


@dataclass(frozen=True)
class Release:
    """What one worker runs. Users know it as a revision, by its `name`."""

    name: str
    revisions: Mapping[str, str]  # by controller

    @property
    def id(self) -> str:
        return digest(dict(self.revisions))


@dataclass(frozen=True, kw_only=True)
class Rollout:
    """The controllers that a release changes go through the stages together."""

    revisions: Mapping[str, str]  # by controller; "" for one that has been renamed or dropped
    previous: Mapping[str, str]  # "" for a controller that is new
    stages: Stages
    began: float
    state: State = "progressing"
    stage: int = 0
    judged_from: int = 0  # `promote` has overruled the stages before this one.
    reason: str = ""  # why it is halted or aborted
    excused: tuple[str, ...] = ()  # digests of what was wrong with keys before they got the new revision

    @property
    def is_under_way(self) -> bool:
        return self.state in ("progressing", "halted")


@dataclass(frozen=True, kw_only=True)
class Ledger:
    stable: Mapping[str, str] = field(default_factory=dict)  # each controller's revision
    rollouts: Mapping[str, Rollout] = field(default_factory=dict)  # each controller's latest, by its name
    # By id. Only a release that is not among these begins a rollout, so old workers may linger.
    known: Mapping[str, Release] = field(default_factory=dict)
    since: float = 0  # when the first revision became the stable one
    serial: int = 0  # counts the commands

    @property
    def under_way(self) -> dict[str, Rollout]:
        return {name: rollout for name, rollout in self.rollouts.items() if rollout.is_under_way}

    def named(self, name: str) -> dict[str, Release]:
        """By id. Workers with different APPs can share a name, and so can two images under one tag."""
        return {id: release for id, release in self.known.items() if release.name == name}

    def is_stable(self, release: Release) -> bool:
        return release.revisions.items() <= self.stable.items()

    def uses(self, release: Release) -> bool:
        """Whether all of its controllers get keys."""
        on_trial = (pair for rollout in self.under_way.values() for pair in rollout.revisions.items())
        return release.revisions.items() <= {*self.stable.items(), *on_trial}

    def with_rollout(self, name: str, rollout: Rollout) -> "Ledger":
        return replace(self, rollouts={**self.rollouts, name: rollout})


class LedgerLease(LeaseNotes):
    def __init__(self, home: KubeClient, settings: FleetSettings, installation: str) -> None:
        super().__init__(home, lease_namespace(settings), f"{installation}.rollouts", f"{DOMAIN}/rollouts")

    def revise(self, edit: Callable[[Ledger], Ledger]) -> Ledger:
        """Returns what is then stored. `edit` is called again if another process has written meanwhile."""

        def edited(notes: Notes) -> Notes:
            if (after := edit(before := self._decode(notes))) == before:
                return notes
            return notes | {_NOTE: records.encode(after, over=notes.get(_NOTE))}

        return self._decode(self.change(edited))

    def _decode(self, notes: Notes) -> Ledger:
        try:
            return records.decode(Ledger, notes.get(_NOTE, "{}"))
        except (TypeError, ValueError):
            raise self._unreadable() from None

    def _if_unreadable(self) -> Notes:
        raise self._unreadable()

    def _unreadable(self) -> WireloomError:
        return WireloomError(
            f"the Lease {self.namespace}/{self.name} has been edited and cannot be read: delete it, "
            "and the revision of the longest-running worker counts as the stable one"
        )
