"""Letting an edit of a home object reach its clusters stage by stage.

A cluster that waits keeps the placement of an earlier edit, so its key does nothing. The stage that an edit
has reached, and the clusters in which it has halted, are noted on the object, and so outlast Redis.
"""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from ...client.writer import Writer
from ...model.names import PROMOTE, digest, stage_annotation
from ...model.objects import Object, timestamp
from ...model.stages import Stages
from ...store.inspect.run_history import RunHistory
from ...store.membership.registry import Health, Member
from ...store.rollouts.reports import Progress
from ...store.work_items import WorkItem
from ...store.workqueue import placements
from ...store.workqueue.dispatch_gates import DispatchGates
from ..run_backend import RunBackend
from .summary import annotate_command

_HEALTHY_SINCE = "stage-healthy-since"  # a slot of the memo
_DONE = "done"  # This is noted for the last stage, whose number changes with the flags.
_MOST_NOTED = 20  # of the clusters in which an edit has halted


class Target(NamedTuple):
    """A selected cluster, and how far its key has got."""

    member: Member
    health: Health
    wanted: placements.Placement
    progress: placements.Progress

    @property
    def is_placed(self) -> bool:
        return self.progress.placement == self.wanted

    @property
    def is_current(self) -> bool:
        return self.is_placed and self.progress.is_fulfilled

    @property
    def is_failing(self) -> bool:
        failure = self.progress.last_failure
        return self.is_placed and failure is not None and failure.state != "parked"

    @property
    def is_up(self) -> bool:
        failure = self.progress.last_failure
        return self.health.ready and not self.member.paused and not (failure and failure.is_unreachable)


class Staging(NamedTuple):
    """With no cluster waiting, there is no `progress` to tell of."""

    waiting: frozenset[str] = frozenset()
    progress: Progress | None = None
    recheck: float | None = None  # in so many seconds the bake is over


class _Obstacle(NamedTuple):
    """Why a stage has not passed."""

    words: str
    harmed: Sequence[str] = ()  # the clusters in which the edit has halted
    recheck: float | None = None


def stage_edit(backend: RunBackend, obj: Object, targets: Mapping[str, Target]) -> Staging:
    run, store = backend.run, backend.run.runtime.store
    assert run.controller.fan_out
    if run.read_only or not (routes := store.routing.read()):
        return Staging()
    if not routes.stages.selectors:  # Redis has been emptied, and the stages are yet to be read.
        return Staging(frozenset(name for name, one in targets.items() if not one.is_placed), recheck=1)
    is_staged = run.controller.fan_out.staged and targets
    return _StagedEdit(backend, obj, targets, routes.stages).advance() if is_staged else Staging()


class _StagedEdit:
    def __init__(
        self, backend: RunBackend, obj: Object, targets: Mapping[str, Target], stages: Stages
    ) -> None:
        assert backend.run.controller.fan_out
        self._backend = backend
        self._run = backend.run
        self._delivery = backend.run.controller.fan_out.controller
        self._obj = obj
        self._targets = targets
        self._stages = stages
        self._stage_of = {
            name: stages.of(one.member.labels, is_home=one.member.is_home) for name, one in targets.items()
        }
        metadata, stamp = obj["metadata"], next(iter(targets.values())).wanted.stamp
        self._annotations = metadata.get("annotations") or {}
        self._edit = str(metadata.get("generation") or digest(stamp, 8))
        self._label = f"{metadata['uid']}/{self._edit}"  # A copy of the object must not inherit its stage.
        self._is_promoted = self._annotations.get(PROMOTE) == self._edit

    def advance(self) -> Staging:
        (stage, harmed), obstacle = self._noted(), None
        while stage < self._stages.last and not (obstacle := self._obstacle(stage, harmed)):
            stage, harmed = stage + 1, []
        self._note(stage, obstacle.harmed if obstacle else ())
        if not obstacle:
            return Staging()
        later = (name for name in self._targets if self._stage_of[name] > stage)
        waiting = frozenset(name for name in later if not self._targets[name].is_placed)
        return Staging(
            waiting, self._progress(stage, obstacle, len(waiting)) if waiting else None, obstacle.recheck
        )

    def _noted(self) -> tuple[int, list[str]]:
        """The stage that the edit has reached, and the clusters in which it has halted."""
        noted = self._annotations.get(stage_annotation(self._delivery))
        label, _, rest = str(noted or "").partition(" ")
        stage, _, harmed = rest.partition(" ")
        # An object that is in all its clusters before stages are set has none to pass.
        is_everywhere = noted is None and all(one.is_current for one in self._targets.values())
        if is_everywhere or self._is_promoted or (label, stage) == (self._label, _DONE):
            return self._stages.last, []
        if label != self._label or not stage.isdecimal():
            return 0, []
        return min(int(stage), self._stages.last), harmed.split()

    def _note(self, stage: int, harmed: Sequence[str]) -> None:
        """A promotion is taken off. It would also hold for a copy of the object, or for the same content."""
        words = self._label, _DONE if stage == self._stages.last else str(stage), *harmed[:_MOST_NOTED]
        changes: dict[str, str | None] = {stage_annotation(self._delivery): " ".join(words)}
        if self._is_promoted:
            changes[PROMOTE] = None
        if not changes.items() <= self._annotations.items():
            Writer(self._backend).patch(self._obj, {"metadata": {"annotations": changes}}, version="")

    def _obstacle(self, stage: int, harmed: Sequence[str]) -> _Obstacle | None:
        gates = DispatchGates(self._run.runtime.store.connection).status()
        reached = {
            name: one
            for name, one in self._targets.items()
            if self._stage_of[name] <= stage and one.is_up and not gates.leaves_out(name)
        }
        # A cluster has not recovered merely because it is now down, paused, relabelled or gone.
        faults = {
            name: f"it has failed in {name}, and has not succeeded there since"
            for name in harmed
            if not (name in self._targets and self._targets[name].is_current)
        }
        if faults := faults | self._faults(reached):
            return _Obstacle(faults[min(faults)], harmed=sorted(faults))
        if stage not in self._stage_of.values():
            return None
        if all(self._stage_of[name] < stage for name in reached):
            return _Obstacle("all of its clusters there are down or paused, so it proves nothing")
        has_it = all(one.is_current for one in reached.values())
        baked_at = self._bake(stage, may_begin=has_it)
        if not has_it:
            return _Obstacle("it is being delivered")
        if (left := baked_at - time.time()) > 0:
            until = timestamp(datetime.fromtimestamp(baked_at, UTC))
            return _Obstacle(f"it is healthy, and must stay so until {until}", recheck=left)
        return None

    def _faults(self, reached: Mapping[str, Target]) -> dict[str, str]:
        """In words, by cluster."""
        store, faults = self._run.runtime.store, {}
        looping = self._clusters_of(RunHistory(store.connection).loops())
        held = self._clusters_of(store.deletions.held_keys())
        for name, target in reached.items():
            if target.is_failing:
                faults[name] = f"it fails in {name}"
            elif name in held and target.is_placed and target.progress.last_failure:
                faults[name] = f"its deletions in {name} are held"
            elif name in looping:
                faults[name] = f"its key in {name} is in a hot loop"
        return faults

    def _bake(self, stage: int, *, may_begin: bool) -> float:
        """When the bake ends. A run that does not call this forgets when it began."""
        label = f"{self._label} {stage}"
        noted_label, _, since = self._run.assignment.memo.get(_HEALTHY_SINCE, "").rpartition(" ")
        began = float(since) if noted_label == label else time.time()
        if may_begin or noted_label == label:
            self._run.memo[_HEALTHY_SINCE] = f"{label} {began}"
        return began + self._stages.bake

    def _clusters_of(self, items: Iterable[WorkItem]) -> set[str]:
        """Of those that are this object's delivery keys."""
        key = self._run.key
        return {
            one.key.cluster for one in items if one == (self._delivery, replace(key, cluster=one.key.cluster))
        }

    def _progress(self, stage: int, obstacle: _Obstacle, waiting: int) -> Progress:
        where = "halted at" if obstacle.harmed else "at"
        message = (
            f"Edit {self._edit} is {where} {self._stages.title(stage)}: {obstacle.words}. "
            f"{waiting} of {len(self._targets)} clusters wait for it. "
            f"To let it go to all: {annotate_command(self._obj, PROMOTE, self._edit)}"
        )
        return Progress(
            state="halted" if obstacle.harmed else "progressing",
            stage=stage + 1,
            stages=self._stages.last + 1,
            message=message,
            controllers=(self._delivery,),
        )
