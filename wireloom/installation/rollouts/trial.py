"""Running a stage's keys on the new revision, and judging how they fare."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from ...api.fan_out import is_coordinator
from ...model.names import digest
from ...store import Store
from ...store.inspect.reports import Reports
from ...store.inspect.run_history import RunHistory
from ...store.rollouts.routes import Routes
from ...store.rollouts.trials import Place, Trial
from ...store.work_items import LastFailure, WorkItem
from ..resync import work_items_of
from .census import Census
from .fleet import Fleet
from .ledger import Rollout

_FAILURES = 3  # in a row. A key that meets a conflict fails once or twice, on any revision.
_MOST_EXCUSED = 10_000  # An annotation has no room for more.
_LONGEST_ERROR = 300


class Verdict(NamedTuple):
    """With none of the first three, the stage may pass once it has baked."""

    fault: str = ""  # The rollout halts.
    unproven: str = ""  # The bake has not begun.
    unsettled: str = ""  # The bake goes on, but cannot end.
    untested: Sequence[str] = ()  # the changed controllers of which it proves nothing


class StageTrial:
    """One look at a rollout. A cluster's trial has begun once its keys have been queued."""

    def __init__(self, store: Store, rollout: Rollout, census: Census, fleet: Fleet) -> None:
        self._store = store
        self._rollout = rollout
        self._census = census
        self._members, self._usable = fleet.members, fleet.usable
        self._revisions = {name: revision for name, revision in rollout.revisions.items() if revision}
        self._excused = frozenset(rollout.excused)
        self._reached = fleet.reached_by(rollout)
        self._own = {cluster for cluster, stage in self._reached.items() if stage == rollout.stage}

    def excuses(self, clusters: Collection[str]) -> tuple[str, ...]:
        """The rollout's, with what is wrong in `clusters` on the old revision, which must still have them."""
        failed_on, previous = self._store.trials.failed_on(), self._rollout.previous
        ailments = [
            (_ailment_of(failure), item)
            for item, failure in Reports(self._store.connection).last_failures().items()
            if failed_on.get(item) in (None, previous.get(item.controller))
        ]
        ailments += (("lost", item) for item in self._store.trials.lost_on(previous.values()))
        on_trial = self._store.trials.begun()
        ailments += (("looping", item) for item in self._loops if Place.of(item) not in on_trial)
        found = (
            _excuse(ailment, item)
            for ailment, item in ailments
            if item.controller in previous and item.key.cluster in clusters
        )
        return tuple(dict.fromkeys([*self._rollout.excused, *found]))[:_MOST_EXCUSED]

    def queue_keys(self, begun: dict[Place, Trial]) -> None:
        """Begin the trials that `begun` lacks, and add them to it. An empty stage is searched again."""
        is_empty = not self._key_count(begun)
        for controller, revision in self._revisions.items():
            due = [
                cluster
                for cluster in self._reached
                if Place(controller, cluster) not in begun or (is_empty and cluster in self._own)
            ]
            if clusters := self._listed(controller, [one for one in due if one in self._usable]):
                counts = self._queue(controller, revision, clusters)
                for place in (Place(controller, cluster) for cluster in clusters):
                    begun[place] = Trial(revision, self._rollout.began, counts[place.cluster])
                    self._store.trials.begin(place, begun[place])

    def _listed(self, controller: str, clusters: Sequence[str]) -> list[str]:
        """Those of the clusters in which all of the controller's keys are known."""
        if not (clusters and (infos := self._census.infos(controller, self._revisions[controller]))):
            return []
        caches = {cache for info in infos for cache in info.caches}
        return [
            cluster
            for cluster, states in self._store.caches.states_of(clusters).items()
            if not any(state.cache in caches and state.status == "syncing" for state in states)
        ]

    def _queue(self, controller: str, revision: str, clusters: Collection[str]) -> Counter[str]:
        """Returns how many keys of each cluster are to prove the revision."""
        members = {cluster: self._members[cluster] for cluster in clusters}
        found = work_items_of(
            self._store, controller, self._census.infos(controller, revision), members.values()
        )
        items = [item for item in map(WorkItem.parse, set(found)) if item.key.cluster in members]
        expected = [item for item in items if not self._is_excused("parked", item)]
        self._store.trials.expect(revision, list(map(str, expected)))
        # A key's count of failures, and its back-off, must not carry over from an earlier attempt.
        trials, old = self._store.trials, self._rollout.previous[controller]
        failed_on = trials.failed_on()
        trials.forget_failures([item for item in items if failed_on.get(item, old) != old])
        self._store.queue.wake(items, "backlog", cause="revision")
        return Counter(item.key.cluster for item in expected)

    def verdict(self, begun: Mapping[Place, Trial]) -> Verdict:
        """The untried keys are counted first, or one that fails meanwhile would look tried and well."""
        unproven = self._lack_of_proof(begun)
        if fault := next(self._faults(begun), ""):
            return Verdict(fault=fault)
        retrying = (_told(item, one) for item, one in self._failures.items() if one.state != "parked")
        untested = sorted(name for name in self._revisions.keys() - self._proven if not is_coordinator(name))
        return Verdict(unproven=unproven, unsettled=min(retrying, default=""), untested=untested)

    def _faults(self, begun: Mapping[Place, Trial]) -> Iterator[str]:
        for item, failure in sorted(self._failures.items()):
            if _is_lasting(failure) and Place.of(item) in begun:  # Otherwise it is from before a `retry`.
                yield _told(item, failure)
        for item in sorted(self._store.deletions.held_keys() & self._unfinished):
            yield f"deletions of {_title(item)} are held"
        for item in self._loops:
            if self._is_judged(item) and not self._is_excused("looping", item):
                yield f"{_title(item)} is in a hot loop"
        for item in self._store.trials.lost_on(self._revisions.values()):
            if self._is_judged(item) and not self._is_excused("lost", item):
                yield f"{_title(item)} has lost its worker"

    def _lack_of_proof(self, begun: Mapping[Place, Trial]) -> str:
        is_last = self._rollout.stage == self._rollout.stages.last
        judged = [cluster for cluster in self._reached if self._judges(cluster)]
        places = [Place(controller, cluster) for cluster in judged for controller in self._revisions]
        if unserved := self._census.unserved(self._revisions):
            return f"no worker has the new revision of {', '.join(unserved)}"
        if not Reports(self._store.connection).registry_is_synced():
            return "the list of clusters has not synced"
        if not (self._own or is_last):
            return "it has no cluster, and so proves nothing"
        if self._own and not any(cluster in self._usable for cluster in self._own):
            return "all of its clusters are down or paused, so it proves nothing"
        if unlisted := [place for place in places if place not in begun]:
            return f"the caches of {unlisted[0].controller} in cluster {unlisted[0].cluster} have not synced"
        if not (self._key_count(begun) or is_last):
            return f"its clusters have no key of {', '.join(sorted(self._revisions))}, so it proves nothing"
        if untried := self._store.trials.untried((place, begun[place]) for place in places):
            counted = f"{untried} of {sum(begun[place].keys for place in places)} keys are yet to run"
            return "; ".join([counted, *self._example()])
        if not (self._proven or is_last):
            return "; ".join(["no key has succeeded in it, so it proves nothing", *self._example()])
        return ""

    def _example(self) -> list[str]:
        return [_told(*min(self._failures.items()))] if self._failures else []

    @cached_property
    def _proven(self) -> set[str]:
        """The controllers of which a key has succeeded in the stage's own clusters.

        A fan-out's coordinator does not run the reconciler, and so does not count.
        """
        return {
            place.controller
            for revision in set(self._revisions.values())
            for place in self._store.trials.proven(revision)
            if place.cluster in self._own and self._revisions.get(place.controller) == revision
            if not is_coordinator(place.controller)
        }

    def _key_count(self, begun: Mapping[Place, Trial]) -> int:
        places = (Place(name, one) for one in self._own if one in self._usable for name in self._revisions)
        return sum(begun[place].keys for place in places if place in begun)

    @cached_property
    def _unfinished(self) -> set[WorkItem]:
        """The work items whose last run was on the new revision, and failed or was parked."""
        failed_on = self._store.trials.failed_on().items()
        return {
            item
            for item, one in failed_on
            if self._is_judged(item) and one == self._revisions[item.controller]
        }

    @cached_property
    def _failures(self) -> dict[WorkItem, LastFailure]:
        """Those that the old revision did not have."""
        return {
            item: failure
            for item, failure in self._store.trials.last_failures(list(self._unfinished)).items()
            if not self._is_excused(_ailment_of(failure), item)
        }

    @cached_property
    def _loops(self) -> Collection[WorkItem]:
        return RunHistory(self._store.connection).loops()

    def _judges(self, cluster: str) -> bool:
        return cluster in self._usable and self._reached.get(cluster, -1) >= self._rollout.judged_from

    def _is_judged(self, item: WorkItem) -> bool:
        return item.controller in self._revisions and self._judges(item.key.cluster)

    def _is_excused(self, ailment: str, item: WorkItem) -> bool:
        return bool(self._excused) and _excuse(ailment, item) in self._excused


def end_trials(store: Store, routes: Routes, census: Census, fleet: Fleet) -> dict[Place, Trial]:
    """Those that the routes no longer ask for. Returns the others."""
    going_on = {}
    for place, trial in store.trials.begun().items():
        detour, member = routes.detour_of(place.controller), fleet.members.get(place.cluster)
        if detour and detour.began == trial.began and place.cluster in detour.clusters:
            going_on[place] = trial
            continue
        if detour and member and place.cluster not in detour.clusters:
            # Schedulers queue all keys when a revision goes, but this one may only have lost a cluster.
            infos = census.infos(place.controller, trial.revision)
            store.queue.wake(
                work_items_of(store, place.controller, infos, [member]), "backlog", cause="revision"
            )
        store.trials.end(place, trial)
    return going_on


def _is_lasting(failure: LastFailure) -> bool:
    is_retried_in_vain = failure.state == "failing" and failure.failures >= _FAILURES
    return failure.state == "terminal" or (is_retried_in_vain and not failure.is_unreachable)


def _ailment_of(failure: LastFailure) -> str:
    """Two failures count as the same if their exceptions have one type."""
    return "parked" if failure.state == "parked" else failure.error.partition(":")[0]


def _excuse(ailment: str, item: WorkItem) -> str:
    return digest([ailment, str(item)], 10)


def _title(item: WorkItem) -> str:
    return f"{item.key} of {item.controller}"


def _told(item: WorkItem, failure: LastFailure) -> str:
    how = "is parked:" if failure.state == "parked" else "fails:"
    return f"{_title(item)} {how} {failure.error[:_LONGEST_ERROR]}"
