"""How far a fan-out has got in its clusters, in counts and in words of a bounded size."""

import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from ...model.kinds import kind_of
from ...model.objects import Object, is_terminating
from ...model.typed.conditions import Condition
from ...model.typed.fan_out_status import READY, ClusterProblem, FanOutCounts
from ...store.deletions.brakes import APPROVE
from ...store.membership.registry import Health, Member
from ...store.rollouts import reports as rollouts
from ...store.workqueue.placements import Placement, Progress
from .cluster_list import ABANDON

_MOST_NAMED = 10
_LONGEST_CAUSE = 500


class ClusterState(NamedTuple):
    cluster: str
    is_selected: bool
    is_done: bool = False
    is_failing: bool = False
    is_stuck: bool = False  # It will not get on by itself, or not soon.
    cause: str = ""

    @property
    def is_held(self) -> bool:
        return APPROVE in self.cause

    @classmethod
    def of(cls, member: Member, health: Health, placement: Placement, progress: Progress) -> Self:
        state = cls(member.name, is_selected=placement.action == "deliver")
        is_same = progress.placement == placement
        if is_same and progress.is_fulfilled:
            return state._replace(is_done=True)
        failure = progress.last_failure if is_same else None
        if member.paused:
            return state._replace(is_stuck=True, cause="the cluster is paused")
        if failure and failure.state != "parked":
            return state._replace(is_failing=True, is_stuck=True, cause=failure.error)
        if failure and health.error:  # Its key waits for caches that a dead cluster never fills.
            return state._replace(is_failing=True, is_stuck=True, cause=health.error)
        if failure and APPROVE in failure.error:
            return state._replace(is_stuck=True, cause=failure.error)
        return state._replace(cause=failure.error if failure else "")


@dataclass(frozen=True)
class Summary:
    """`error` is what `fan_out=` has raised, in place of giving a `selector`."""

    obj: Object
    states: Sequence[ClusterState]
    abandoned: Collection[str]
    selector: str | None = None
    error: Exception | None = None
    rollout: rollouts.Progress | None = None  # of an edit that some clusters wait for

    @property
    def is_under_way(self) -> bool:
        return any(not (one.is_done or one.is_stuck) for one in self.states)

    @cached_property
    def counts(self) -> FanOutCounts:
        troubled = sorted((one for one in self.states if one.cause), key=lambda one: not one.is_failing)
        problems = [
            ClusterProblem(
                cluster=one.cluster,
                state="Failing" if one.is_failing else "Waiting",
                message=one.cause[:_LONGEST_CAUSE],
            )
            for one in troubled[:_MOST_NAMED]
        ]
        return FanOutCounts(
            selected=sum(one.is_selected for one in self.states),
            current=sum(one.is_selected and one.is_done for one in self.states),
            failing=sum(one.is_failing for one in self.states),
            removing=sum(not (one.is_selected or one.is_done) for one in self.states),
            problems=problems,
            stage=self.rollout.stage if self.rollout else None,
            stages=self.rollout.stages if self.rollout else None,
        )

    @property
    def message(self) -> str:
        return self.ready.message

    @cached_property
    def ready(self) -> Condition:
        reason, message = self._verdict()
        if leaving := [one for one in self.states if not (one.is_selected or one.is_done)]:
            message += f" Its objects are yet to be removed from {_some([one.cluster for one in leaving])}."
        if held := [one for one in self.states if one.is_held]:
            message += f" Deletions are held in {_some([one.cluster for one in held])}."
            message += f" In {held[0].cluster}, {held[0].cause[:_LONGEST_CAUSE]}."
        # A cluster that `wireloom pause` or --only-cluster leaves out holds up a deletion with no error.
        silent = leaving if is_terminating(self.obj) else []
        if stuck := [one.cluster for one in [one for one in leaving if one.is_stuck] or silent]:
            message += f" To give up on {_some(stuck)} and leave them there: {self._abandoning(stuck)}"
        return Condition(type=READY, status=reason == "Current", reason=reason, message=message)

    def _verdict(self) -> tuple[str, str]:
        counts = self.counts
        if is_terminating(self.obj):
            return "Deleting", "It is being deleted."
        if self.error:
            cause = f"{type(self.error).__name__}: {self.error}"[:_LONGEST_CAUSE]
            return "InvalidSelector", f"Its clusters stay as they were, since it gives no selector: {cause}."
        if not counts.selected:
            given = f'No cluster matches "{(self.selector or "")[:_LONGEST_CAUSE]}".'
            return "NoClusters", given if self.selector else "It selects no cluster."
        if self.rollout:
            return "Halted" if self.rollout.state == "halted" else "Progressing", self.rollout.message
        if failing := [one.cluster for one in self.states if one.is_selected and one.is_failing]:
            return "Failing", f"It fails in {len(failing)} of {counts.selected} clusters: {_some(failing)}."
        reason = "Current" if counts.current == counts.selected else "Progressing"
        reason = "DeletionsHeld" if any(one.is_held for one in self.states) else reason
        return reason, f"It is current in {counts.current} of {counts.selected} clusters."

    def _abandoning(self, clusters: Sequence[str]) -> str:
        return annotate_command(
            self.obj, ABANDON, ",".join(sorted({*self.abandoned, *clusters[:_MOST_NAMED]}))
        )

    @property
    def lines(self) -> list[str]:
        return [self.message, *(f"{one.cluster}: {one.message}" for one in self.counts.problems)]


def annotate_command(obj: Object, annotation: str, value: str) -> str:
    kind, metadata = kind_of(obj), obj["metadata"]
    namespace = ["-n", metadata["namespace"]] if metadata.get("namespace") else []
    resource = f"{kind.kind.lower()}.{kind.group}".rstrip(".")
    words = [resource, metadata["name"], f"{annotation}={value}", "--overwrite"]
    return shlex.join(["kubectl", *namespace, "annotate", *words])


def _some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
