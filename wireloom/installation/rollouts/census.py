"""The processes that are alive: which releases the workers run, and which stages are asked for."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple, get_args

from ...model.stages import Stages
from ...store import Store
from ...store.membership.heartbeats import ControllerInfo, Heartbeat, Profile, Role
from .ledger import Release


class Arrival(NamedTuple):
    """A release that has workers, and the profile of the first of them."""

    release: Release
    profile: Profile


class Deployed(NamedTuple):
    """What the chart has put into the cluster, by the revisions' names."""

    wanted: str = ""
    superseded: frozenset[str] = frozenset()  # Their Deployments are still there.


class Census:
    def __init__(self, alive: Sequence[Heartbeat], profiles: Mapping[str, Profile]) -> None:
        self.workers = workers = [one for one in alive if one.role == "worker"]
        self.has_all_roles = {one.role for one in alive} >= set(get_args(Role))
        self.has_unstaged_workers = any(one.id not in profiles for one in workers)
        self._profiles = sorted(profiles.values(), key=lambda profile: profile.started)
        self._infos: defaultdict[tuple[str, str], list[ControllerInfo]] = defaultdict(list)
        arrivals: dict[str, Arrival] = {}
        staged = [(profiles[one.id], one) for one in workers if one.id in profiles]
        for profile, worker in sorted(staged, key=lambda pair: pair[0].started):
            revisions = {name: info.revision for name, info in worker.controllers.items()}
            release = Release(profile.name_for(worker), revisions)
            arrivals.setdefault(release.id, Arrival(release, profile))
            for name, info in worker.controllers.items():
                self._infos[name, info.revision].append(info)
        self.arrivals = list(arrivals.values())  # The one that has run longest is first.

    @classmethod
    def take(cls, store: Store) -> "Census":
        return cls(alive := store.heartbeats.alive(), store.heartbeats.profiles(alive))

    @property
    def stages(self) -> Stages | None:
        """Those of the latest process that has any, so that it does not matter which role is given them."""
        return next((one.stages for one in reversed(self._profiles) if one.stages.selectors), None)

    @property
    def configmap(self) -> str:
        """The chart's. As stages are switched on, the watcher that acts may be an old one that lacks it."""
        return next((one.configmap for one in reversed(self._profiles) if one.configmap), "")

    def stages_for(self, revisions: Mapping[str, str]) -> Stages | None:
        """A new release's own stages go before those of a process that it replaces."""
        own = (
            profile.stages
            for release, profile in reversed(self.arrivals)
            if profile.stages.selectors and not release.revisions.items().isdisjoint(revisions.items())
        )
        return next(own, self.stages)

    def infos(self, controller: str, revision: str) -> Sequence[ControllerInfo]:
        """One for each worker that has that revision of the controller."""
        return self._infos.get((controller, revision), ())

    def unserved(self, revisions: Mapping[str, str]) -> list[str]:
        """The controllers whose revision has no worker."""
        return sorted(
            name for name, revision in revisions.items() if revision and not self.infos(name, revision)
        )
