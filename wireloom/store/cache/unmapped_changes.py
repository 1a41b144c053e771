"""Changes that a `watches=` function would have routed, had the watcher had it."""

from typing import NamedTuple

from ..redis.connection import Repository


class Unmapped(NamedTuple):
    controller: str
    revision: str
    changes: str  # their count, which only serves to tell whether there have been more


class UnmappedChanges(Repository):
    """The call that stores such a change counts it, so that none is lost with a watcher."""

    def pending(self) -> list[Unmapped]:
        counts = self._connection.hgetall(self._keys.unmapped)
        return [Unmapped(*field.partition(" ")[::2], count) for field, count in counts.items()]

    def settle(self, unmapped: Unmapped) -> None:
        """Their keys have been woken. They stay pending if there have been more meanwhile."""
        field = f"{unmapped.controller} {unmapped.revision}"
        self._connection.run("cache/settle_unmapped", {"field": field, "count": unmapped.changes})
