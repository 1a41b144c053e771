"""Keeps each Problem's pool at its size, and of its current template."""

import time
from contextlib import suppress

from wireloom import Conflict, Context, Key, NotFound, Requeue

from ...apis.netcon.kinds import POOL_LABEL, Problem, ProblemEnvironment, ProblemStatus
from ...kit.unreadable import list_all
from ..decisions import sizing
from ..revisions import Revision, has_record
from ..settings import Settings


def reconcile(settings: Settings, ctx: Context, key: Key) -> Requeue | None:
    # Live, because a lab is costly to make, and the gateway's assignments reach the cache only later.
    problem = ctx.get(Problem, key, live=True)
    if problem is None:
        return None
    label = {POOL_LABEL: key.name}
    labelled = list_all(ctx, ProblemEnvironment, namespace=key.namespace, labels=label, live=True)
    labs = sizing.labs_of(problem, labelled)
    revision = Revision.current(ctx, problem)
    spares = [lab for lab in labs if isinstance(lab, ProblemEnvironment) and sizing.is_spare(lab)]
    stale = {lab.metadata.name for lab in spares if not revision.has_made(ctx, lab)}
    ctx.patch_status(problem, ProblemStatus(replicas=sizing.count(labs, stale=stale)))
    if problem.metadata.deletion_timestamp:
        return None  # The garbage collector deletes its labs.

    # A spare from another release, or from netcon's controller, needs a record to show a file's next edit.
    if adopted := [lab for lab in spares if not has_record(lab) and lab.metadata.name not in stale]:
        for lab in adopted:
            _record(ctx, lab, revision)
        return Requeue(after=0)  # Recording has changed their versions, which a deletion must name.

    size, unready_timeout = problem.spec.assignable_replicas, settings.problems_unready_timeout
    plan = sizing.plan(labs, size=size, unready_timeout=unready_timeout, now=time.time(), stale=stale)
    if plan.stale or plan.stuck or plan.surplus or plan.shortfall:
        with suppress(Conflict):  # a lab has changed since it was counted, and may now be someone's
            _carry_out(ctx, problem, revision, plan)
        return Requeue(after=0)  # The next run updates the counts.
    return None if plan.review_in is None else Requeue(after=plan.review_in)


def _carry_out(ctx: Context, problem: Problem, revision: Revision, plan: sizing.Plan) -> None:
    for lab in plan.stale:
        ctx.delete(lab, version=lab.metadata.resource_version)
    if plan.stale:
        ctx.event(problem, "SpareStale", "Replacing the spares that were made from an earlier template")
    for lab in plan.stuck:
        ctx.delete(lab, version=lab.metadata.resource_version)
        message = f"Deleted {lab.metadata.name}, which has been unready for too long"
        ctx.event(problem, "SpareStuck", message, warning=True)
    for lab in plan.surplus:
        ctx.delete(lab, version=lab.metadata.resource_version)
    for _ in range(plan.shortfall):
        _record(ctx, ctx.create(sizing.new_lab(problem), owner=problem), revision)


def _record(ctx: Context, lab: ProblemEnvironment, revision: Revision) -> None:
    with suppress(Conflict, NotFound):  # The lab is gone, or the next pass finds it without a record.
        ctx.patch_status(lab, conditions=[revision.record])
