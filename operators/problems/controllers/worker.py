"""Turns each Worker's heartbeat into its Ready condition.

A renewal wakes only this controller. It writes only on a change, so labs never hear of heartbeats.
"""

import time

from wireloom import Condition, Context, Key, Requeue

from ...apis.netcon import heartbeat
from ...apis.netcon.heartbeat import Lease
from ...apis.netcon.kinds import NOTHING_REPORTED, READY, Worker, WorkerStatus
from ...kit.conditions import is_true
from ..settings import Settings

_ALIVE = Condition(type=READY, status=True, reason="HealthCheck", message="The agent is renewing its Lease")
_DEAD = Condition(type=READY, status=False, reason="HealthCheckFail", message="The agent's Lease has run out")


def reconcile(settings: Settings, ctx: Context, key: Key) -> Requeue | None:
    worker = ctx.get(Worker, key)
    if worker is None:
        return None

    def time_to_live(*, live: bool) -> float:
        lease = ctx.get(Lease, key.name, namespace=settings.problems_heartbeat_namespace, live=live)
        return heartbeat.time_to_live(lease, now=time.time())

    left, was_alive = time_to_live(live=False), is_true(worker, READY)
    if was_alive and not left:
        left = time_to_live(live=True)  # A lagging cache must not take every lab out of service.
    if bool(left) != was_alive:
        _report(ctx, worker, _ALIVE if left else _DEAD)
    return Requeue(after=left) if left else None


def _report(ctx: Context, worker: Worker, ready: Condition) -> None:
    if worker.status:
        ctx.patch_status(worker, conditions=[ready])
    else:
        # A status must have workerInfo. The version keeps this blank from overwriting the agent's first.
        blank = WorkerStatus(worker_info=NOTHING_REPORTED)
        ctx.patch_status(worker, blank, conditions=[ready], version=worker.metadata.resource_version)
    ctx.event(worker, "Ready" if ready.status else "NotReady", ready.message)
