"""Rollouts of revisions and of edits, as commands, pages and metrics show them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ..api.fan_out import coordinator_of
from ..store import Store
from ..store.membership.heartbeats import Heartbeat
from ..store.rollouts.reports import Progress, Report, State
from ..store.rollouts.routes import Routes
from ..store.work_items import WorkItem

_STALE_AFTER = 30.0


@dataclass(frozen=True, kw_only=True)
class RolloutRow:
    """The fields are those of `rollout status -o json`."""

    type: str  # revision or edit
    name: str  # of the revision, or the key of the edited object
    state: State
    stage: int
    stages: int
    controllers: Sequence[str]
    message: str

    @classmethod
    def of(cls, type: str, name: str, progress: Progress) -> "RolloutRow":
        return cls(type=type, name=name, **vars(progress))

    @property
    def notice(self) -> str:
        return self.message if self.type == "revision" else f"{self.name}: {self.message}"


class Rollouts:
    """One look at them. With no stages set there are no `routes`, and nothing more is read."""

    def __init__(self, store: Store, alive: Sequence[Heartbeat]) -> None:
        self._store = store
        self._workers = [one for one in alive if one.role == "worker"]
        self.routes: Routes | None = store.routing.read()
        self.report: Report | None = store.rollout_reports.read() if self.routes else None
        self._edits = store.rollout_reports.edits() if self.routes else {}

    @property
    def rows(self) -> list[RolloutRow]:
        revisions = self.report.rollouts.items() if self.report else ()
        return [
            *(RolloutRow.of("revision", name, progress) for name, progress in sorted(revisions)),
            *(RolloutRow.of("edit", str(item.key), self._edits[item]) for item in sorted(self._edits)),
        ]

    @property
    def is_unmanaged(self) -> bool:
        """Whether stages are set, and no watcher has lately read the rollouts' Lease."""
        reported_at = self.report.at if self.report else 0
        return bool(self.routes) and self._store.connection.now() - reported_at > _STALE_AFTER

    def is_unserved(self, controller: str, cluster: str) -> bool:
        """Whether its keys wait although the controller has workers, since those are of another revision."""
        if not (self.routes and cluster) or self.routes.is_open:
            return False
        return self._lacks_workers(controller, self.routes.revision_for(controller, cluster))

    def gaps(self) -> Iterator[str]:
        """For each revision that lacks workers while others have some, why its keys wait."""
        if not (routes := self.routes) or routes.is_open:
            return
        for name, detour in sorted(routes.detours.items()):
            old = {controller: routes.stable.get(controller, "") for controller in detour.revisions}
            if lacking := self._without_workers(detour.revisions):
                yield (
                    f"No worker has revision {name} of {lacking}, so the clusters that it has reached wait: "
                    "start one, or run `wireloom rollout abort`."
                )
            if lacking := self._without_workers(old):
                yield (
                    f"No worker of the old revision of {lacking} is left, so the later stages wait for "
                    f"revision {name} to reach them: start one or, if {name} is sound, "
                    "run `wireloom rollout promote`."
                )
            if added := ", ".join(sorted(controller for controller in old if not old[controller])):
                yield f"Only revision {name} has {added}, whose keys in the later stages wait for it."
        settled = {name: one for name, one in routes.stable.items() if not routes.detour_of(name)}
        if lacking := self._without_workers(settled):
            yield f"No worker has the stable revision of {lacking}, so its keys wait: start one."

    def _without_workers(self, revisions: Mapping[str, str]) -> str:
        named = ((name, revision) for name, revision in sorted(revisions.items()) if revision)
        return ", ".join(name for name, revision in named if self._lacks_workers(name, revision))

    def _lacks_workers(self, controller: str, revision: str) -> bool:
        """A controller with no workers at all is a blocker of its own."""
        workers = [one for one in self._workers if one.runs(controller)]
        return bool(workers) and not (revision and any(one.runs(controller, revision) for one in workers))

    def concerning(self, item: WorkItem) -> Iterator[str]:
        """For `wireloom why`."""
        for name, detour in self.routes.detours.items() if self.routes else ():
            if item.controller in detour.revisions and self.report and name in self.report.rollouts:
                has_key = item.key.cluster in detour.clusters
                yield f"{f'Revision {name}' if has_key else 'The old revision'} has this key's cluster."
                yield self.report.rollouts[name].message
        coordinator = coordinator_of(item.controller)
        for edited, progress in self._edits.items():
            if edited == WorkItem(coordinator, replace(item.key, cluster=edited.key.cluster)):
                yield progress.message
