"""Work that is put off: the wakes that sweeps have yet to make, and the runs of hot loops."""

from collections.abc import Mapping

from ..redis.connection import Repository
from ..work_items import WorkItem

_SLOWED_FOR = 10  # seconds, so that a loop stays slow while a scheduler is replaced


class Pacing(Repository):
    def finish_sweeps(self) -> None:
        """Wake all that `lua/lib/sweeps.lua` still has to, for a caller that stands in for the scheduler."""
        while self._connection.run("workqueue/sweep", {}):
            pass

    def slow(self, rests: Mapping[WorkItem, float]) -> None:
        """Have each work item rest for so many seconds between runs, as `lua/lib/waking.lua` describes."""
        if named := {str(item): seconds for item, seconds in rests.items()}:
            self._connection.run("workqueue/slow", {"rests": named, "lifetime": _SLOWED_FOR})
