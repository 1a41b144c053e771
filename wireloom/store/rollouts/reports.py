"""Where rollouts stand, for the commands, pages and metrics, which read only Redis."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from .. import records
from ..redis.connection import Repository
from ..work_items import WorkItem

State: TypeAlias = Literal["progressing", "halted", "aborted", "done"]


@dataclass(frozen=True, kw_only=True)
class Progress:
    """Of a revision's rollout, or of an edit's."""

    state: State
    stage: int  # counted from 1
    stages: int
    message: str
    controllers: tuple[str, ...] = ()

    @property
    def is_under_way(self) -> bool:
        return self.state in ("progressing", "halted")


@dataclass(frozen=True, kw_only=True)
class Report:
    """Revisions go by the names that users know them by."""

    at: float
    serial: int = 0  # of the last command that has taken effect
    rollouts: Mapping[str, Progress] = field(default_factory=dict)
    stable: tuple[str, ...] = ()
    unused: tuple[str, ...] = ()  # They have workers, and get no keys.
    wanted: str = ""  # the one that the chart has last deployed
    problem: str = ""  # why the chart's old workers cannot be retired


class RolloutReports(Repository):
    def read(self) -> Report | None:
        text = self._connection.hget(self._keys.meta, "rollouts")
        return records.decode(Report, text) if text else None

    def write(self, report: Report) -> None:
        self._connection.command("HSET", self._keys.meta, "rollouts", records.encode(report))

    def clear(self) -> None:
        self._connection.command("HDEL", self._keys.meta, "rollouts")
        self._connection.command("UNLINK", self._keys.failed_on, self._keys.staged_edits)

    def edits(self) -> dict[WorkItem, Progress]:
        """By coordinator, the edits of fan-out objects for which some clusters wait."""
        found = self._connection.hscan(self._keys.staged_edits)
        return {WorkItem.parse(item): records.decode(Progress, text) for item, text in found}

    def note_edit(self, coordinator: WorkItem, progress: Progress | None) -> None:
        if progress:
            self._connection.command(
                "HSET", self._keys.staged_edits, str(coordinator), records.encode(progress)
            )
        else:
            self._connection.command("HDEL", self._keys.staged_edits, str(coordinator))
