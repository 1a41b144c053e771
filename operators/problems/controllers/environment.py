"""Places each lab on a Worker, and then reports whether it is ready.

It needs no timer: reading Workers is enough to be woken when they change. Each write carries the version
that was read, because the gateway and the agent write the same object.
"""

import random
import secrets
import string
from contextlib import suppress

from wireloom import Condition, Conflict, Context, Key

from ...apis.netcon.kinds import (
    ASSIGNED,
    DEPLOYED,
    READY,
    SCHEDULED,
    EnvironmentStatus,
    ProblemEnvironment,
    Worker,
)
from ...kit.conditions import is_true
from ...kit.unreadable import Unreadable, find, list_partitioned
from ..decisions import health, placement
from ..settings import Settings

_PASSWORD_LENGTH = 24


def reconcile(settings: Settings, ctx: Context, key: Key) -> None:
    lab = ctx.get(ProblemEnvironment, key)
    if lab is None or lab.metadata.deletion_timestamp:
        return
    with suppress(Conflict):  # The change that caused the conflict wakes this key again.
        if not is_true(lab, SCHEDULED):
            lab = _schedule(settings, ctx, lab)
        if is_true(lab, SCHEDULED):
            _write(ctx, lab, health.readiness(lab, _worker_of(ctx, lab)))


def _schedule(settings: Settings, ctx: Context, lab: ProblemEnvironment) -> ProblemEnvironment:
    if not ctx.has(Worker):
        return _postpone(ctx, lab, "WorkersMissing", "The cluster does not serve Workers")
    if not lab.spec.worker_name:
        candidates, _ = list_partitioned(ctx, Worker)  # An invalid Worker may be disabled or full.
        weights = placement.weights(candidates, lab.spec.worker_selectors, settings)
        if not weights:
            return _postpone(ctx, lab, "ScheduleFailed", "No ready Worker matches and has room")
        [elected] = random.choices(list(weights), list(weights.values()))
        lab = ctx.patch(lab, {"spec": {"workerName": elected}}, version=lab.metadata.resource_version)
    if (worker := _worker_of(ctx, lab)) is None:
        return _postpone(ctx, lab, "WorkersMissing", f"Worker {lab.spec.worker_name} does not exist")
    return _confirm(ctx, lab, worker)


def _postpone(ctx: Context, lab: ProblemEnvironment, reason: str, message: str) -> ProblemEnvironment:
    return _write(ctx, lab, Condition(type=SCHEDULED, status=False, reason=reason, message=message))


def _confirm(ctx: Context, lab: ProblemEnvironment, worker: Worker | Unreadable) -> ProblemEnvironment:
    """Marks the lab Scheduled, which has the agent deploy it. An assigned lab keeps its user and password."""
    message = f"Placed on Worker {worker.metadata.name}"
    conditions = [
        Condition(type=SCHEDULED, status=True, reason="Scheduled", message=message),
        Condition(type=DEPLOYED, status=False, reason="NotDeployed"),
        Condition(type=READY, status=False, reason="NotReady", message=health.NO_CONTAINERS),
    ]
    if not is_true(lab, ASSIGNED):
        conditions.append(Condition(type=ASSIGNED, status=False, reason="NotAssigned"))
    status = EnvironmentStatus(password=lab.status.password or _new_password())
    confirmed = _write(ctx, lab, *conditions, status=status)
    ctx.event(confirmed, "Scheduled", message)
    return confirmed


def _write(
    ctx: Context, lab: ProblemEnvironment, *conditions: Condition, status: EnvironmentStatus | None = None
) -> ProblemEnvironment:
    """Write the status, and only then announce a gain or loss of Ready."""
    written = ctx.patch_status(lab, status, conditions=conditions, version=lab.metadata.resource_version)
    if is_true(written, READY) != is_true(lab, READY):
        ready = Condition.of(written, READY)
        ctx.event(written, "Ready" if ready.status else "NotReady", ready.message, warning=not ready.status)
    return written


def _worker_of(ctx: Context, lab: ProblemEnvironment) -> Worker | Unreadable | None:
    return find(ctx, Worker, lab.spec.worker_name, namespace="") if lab.spec.worker_name else None


def _new_password() -> str:
    return "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(_PASSWORD_LENGTH))
