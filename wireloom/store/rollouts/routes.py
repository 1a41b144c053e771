"""Which revision of each controller gets the keys of each cluster. `lua/lib/rollouts/` obeys it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from ...model.stages import Stages
from .. import records
from ..redis.connection import Repository


@dataclass(frozen=True)
class Detour:
    """The clusters that a rollout has reached, whose keys go to its revisions."""

    revisions: Mapping[str, str]  # by controller; "" for one that has been renamed or dropped
    clusters: Mapping[str, int]  # each with its stage
    began: float = 0  # when its rollout did


@dataclass(frozen=True)
class Routes:
    """A key goes to no worker unless these name a revision for it."""

    stable: Mapping[str, str] = field(default_factory=dict)  # by controller
    detours: Mapping[str, Detour] = field(default_factory=dict)  # by the name of their rollout
    stages: Stages = field(default_factory=Stages)
    is_open: bool = False  # No revision is known to be the stable one yet, so any worker may run any key.

    def detour_of(self, controller: str) -> Detour | None:
        return next((one for one in self.detours.values() if controller in one.revisions), None)

    def revision_for(self, controller: str, cluster: str) -> str:
        if (detour := self.detour_of(controller)) and cluster in detour.clusters:
            return detour.revisions[controller]
        return self.stable.get(controller, "")

    def revisions_of(self, controller: str) -> set[str]:
        """Those that get keys, or soon will."""
        detour = self.detour_of(controller)
        return set(
            filter(None, [self.stable.get(controller), detour.revisions[controller] if detour else ""])
        )

    @staticmethod
    @lru_cache(maxsize=2)  # A scheduler reads them with every snapshot.
    def decode(text: str) -> "Routes":
        return records.decode(Routes, text)


class Routing(Repository):
    """There are routes from the first heartbeat of a process that has stages, and they begin empty."""

    def read(self) -> Routes | None:
        """None if no stages are set."""
        return Routes.decode(text) if (text := self.text()) else None

    def text(self) -> str:
        return self._connection.hget(self._keys.meta, "routes")

    def replace(self, routes: Routes | None, *, before: str) -> bool:
        """Returns False, and changes nothing, if their text is no longer `before`."""
        text = records.encode(routes) if routes else ""
        args = {"field": "routes", "text": text, "before": before}
        return text == before or bool(self._connection.run("workqueue/replace_gate", args))
