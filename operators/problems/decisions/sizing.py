"""Which labs a pool has, and which it should gain or lose."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from wireloom import Condition, Metadata

from ...apis.netcon.kinds import ASSIGNED, POOL_LABEL, READY, SCHEDULED, Problem, ProblemEnvironment, Replicas
from ...kit.conditions import is_true
from ...kit.unreadable import Unreadable

PoolLab: TypeAlias = ProblemEnvironment | Unreadable
L = TypeVar("L", bound=PoolLab)


@dataclass(frozen=True, kw_only=True)
class Plan:
    stale: list[ProblemEnvironment]
    stuck: list[ProblemEnvironment]
    surplus: list[ProblemEnvironment]
    shortfall: int
    review_in: float | None  # seconds until another spare could be stuck


def labs_of(problem: Problem | Unreadable, labs: Iterable[L]) -> list[L]:
    """The labs with its label, less those of another owner, such as an earlier Problem of its name."""
    ours = problem.metadata
    return [
        lab
        for lab in labs
        if (lab.metadata.namespace, lab.metadata.labels.get(POOL_LABEL)) == (ours.namespace, ours.name)
        and all(
            owner["uid"] == ours.uid for owner in lab.metadata.owner_references if owner.get("controller")
        )
    ]


def is_spare(lab: PoolLab) -> bool:
    return not lab.metadata.deletion_timestamp and not is_true(lab, ASSIGNED)


def is_assignable(lab: ProblemEnvironment) -> bool:
    """Whether the gateway may hand the lab out. Unlike for the counts, Assigned must be plainly False."""
    return is_spare(lab) and is_true(lab, READY) and Condition.of(lab, ASSIGNED).status is False


def count(labs: Sequence[PoolLab], *, stale: Collection[str]) -> Replicas:
    ready = [lab for lab in labs if is_true(lab, READY) and lab.metadata.name not in stale]
    return Replicas(
        total=len(labs),
        scheduled=sum(is_true(lab, SCHEDULED) for lab in labs),
        assignable=sum(is_spare(lab) and not isinstance(lab, Unreadable) for lab in ready),
        assigned=sum(is_true(lab, ASSIGNED) for lab in ready),
    )


def plan(
    labs: Iterable[PoolLab], *, size: int, unready_timeout: float, now: float, stale: Collection[str] = ()
) -> Plan:
    """A spare is stuck once it has been placed but unready for `unready_timeout` seconds.

    `stale` names the spares of another template. Nobody can be given one, so all of them go at once.
    An invalid spare keeps its place in the pool. It is never deleted, and no other is deleted for its sake.
    """
    spares = list(filter(is_spare, labs))
    valid = [lab for lab in spares if not isinstance(lab, Unreadable)]
    unreadable = len(spares) - len(valid)
    current = [lab for lab in valid if lab.metadata.name not in stale]
    left = {lab.metadata.name: _unready_since(lab) + unready_timeout - now for lab in current}
    sound = [lab for lab in current if left[lab.metadata.name] > 0]
    return Plan(
        stale=[lab for lab in valid if lab.metadata.name in stale],
        stuck=[lab for lab in current if left[lab.metadata.name] <= 0],
        surplus=sorted(sound, key=_worth)[: max(len(sound) - size, 0)],
        shortfall=max(size - len(sound) - unreadable, 0),
        review_in=min((seconds for seconds in left.values() if 0 < seconds < math.inf), default=None),
    )


def new_lab(problem: Problem) -> ProblemEnvironment:
    name, template = problem.metadata.name, problem.spec.template
    metadata = Metadata(
        generate_name=f"{name}-",
        namespace=problem.metadata.namespace,
        labels=template.metadata.labels | {POOL_LABEL: name},
        annotations=template.metadata.annotations,
    )
    return ProblemEnvironment(metadata=metadata, spec=template.spec)


def _unready_since(lab: ProblemEnvironment) -> float:
    """Infinite for a lab that is ready, or not yet placed."""
    scheduled, ready = Condition.of(lab, SCHEDULED), Condition.of(lab, READY)
    if not scheduled.status or ready.status:
        return math.inf
    changes = (scheduled.last_transition_time, ready.last_transition_time)
    return max((time.timestamp() for time in changes if time), default=math.inf)


def _worth(lab: ProblemEnvironment) -> tuple[bool, bool, float]:
    """Sorts labs by what deleting them would lose: the further along, and the older, the more."""
    created = lab.metadata.creation_timestamp
    return is_true(lab, SCHEDULED), is_true(lab, READY), -created.timestamp() if created else 0
