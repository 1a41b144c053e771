"""Following the Job of a rack that still needs a result."""

import time
from datetime import datetime

from wireloom import Context, Kind, Requeue
from wireloom.model.objects import Object

from ...kit.objects import annotation
from ..decisions import jobs
from ..resources import VALUE_LABEL, LabelDiscovery
from ..settings import Settings


def follow(
    settings: Settings,
    job_pods: Kind,
    ctx: Context,
    discovery: LabelDiscovery,
    value: str,
    job: Object,
    receipt: str,
) -> int | Requeue | None:
    """The number of the attempt to start now, once the old Job is deleted; otherwise what the run returns."""
    if not (terminal_condition := jobs.terminal_condition(job)):
        if "activeDeadlineSeconds" not in job["spec"]:  # A Job that cni-nanny made has no deadline.
            ctx.patch(job, {"spec": {"activeDeadlineSeconds": settings.bgp_job_deadline}})
        if pod_failure := jobs.pod_failure(ctx.list(job_pods, labels={VALUE_LABEL: value})):
            ctx.event(discovery, "DiscoveryStuck", f"Rack {value}: {pod_failure}", warning=True)
        return None
    if annotation(job, jobs.REPLACES) != receipt:  # This Job gave the result that is to be renewed.
        ctx.delete(job)
        return 1

    if terminal_condition["type"] == "Failed":
        cause = f"{terminal_condition.get('reason', 'Failed')}: {terminal_condition.get('message', '')}"
        ctx.event(discovery, "DiscoveryFailed", f"Rack {value}: {cause}", warning=True)
    backoff = jobs.backoff_after(settings, jobs.attempt_of(job))
    ended = datetime.fromisoformat(
        terminal_condition.get("lastTransitionTime") or job["metadata"]["creationTimestamp"]
    )
    if (left := ended.timestamp() + backoff - time.time()) > 0:
        # The Job must outlast the backoff, since it carries the count of attempts.
        ctx.patch(job, {"spec": {"ttlSecondsAfterFinished": round(backoff) + jobs.TIME_TO_LIVE}})
        return Requeue(after=left)
    ctx.delete(job)
    return jobs.attempt_of(job) + 1
