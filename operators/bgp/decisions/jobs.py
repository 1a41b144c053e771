"""A rack's discovery Job, and what has become of it."""

from collections.abc import Iterable

from wireloom.model.objects import Object

from ...kit.manifests import Manifest, manifest
from ...kit.objects import annotation
from ..resources import DOMAIN, labels_for
from ..settings import FIRST_TARGET, PROBES, Settings
from . import names

ATTEMPT = f"{DOMAIN}/attempt"
REPLACES = f"{DOMAIN}/replaces"  # the receipt of the result that the Job is to renew
TIME_TO_LIVE = 60
_FIRST_BACKOFF = 10


def job_for(settings: Settings, value: str, *, attempt: int, replaces: str) -> Manifest:
    args = {
        "--node-topology-label": settings.node_topology_label,
        "--node-topology-value": value,
        "--namespace": settings.namespace,
        "--bgp-neighbor-count": str(settings.bgp_neighbor_count),
    }
    if settings.traceroute_count != PROBES:
        args["--traceroute-count"] = str(settings.traceroute_count)
    if settings.bgp_traceroute_target != FIRST_TARGET:  # a flag that cni-nanny's program lacks
        args["--bgp-traceroute-target"] = str(settings.bgp_traceroute_target)
    container = {
        "name": "discover",
        "image": f"{settings.job_image_name}:{settings.job_image_tag}",
        "command": settings.bgp_job_command,
        "args": [word for pair in args.items() for word in pair],
        # Only root's processes get the capabilities that are added.
        "securityContext": {"runAsUser": 0, "capabilities": {"drop": ["ALL"], "add": ["NET_RAW"]}},
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    pod = {
        "restartPolicy": "Never",
        "hostNetwork": True,
        "serviceAccountName": settings.service_account_name,
        "tolerations": [{"operator": "Exists"}],
        "nodeSelector": {settings.node_topology_label: value},
        "containers": [container],
    }
    labels = labels_for("DiscoveryJob", value)
    spec = {
        "ttlSecondsAfterFinished": TIME_TO_LIVE,
        "activeDeadlineSeconds": settings.bgp_job_deadline,
        "template": {"metadata": {"labels": labels}, "spec": pod},
    }
    metadata = {"labels": labels, "annotations": {ATTEMPT: str(attempt), REPLACES: replaces}}
    return manifest(
        "batch/v1", "Job", names.job_name(value), settings.namespace, metadata=metadata, spec=spec
    )


def terminal_condition(job: Object) -> Object | None:
    """The Job's Complete or Failed condition, or None while it runs."""
    conditions = job.get("status", {}).get("conditions", ())
    return next(
        (c for c in conditions if c["type"] in ("Complete", "Failed") and c["status"] == "True"), None
    )


def attempt_of(job: Object) -> int:
    return int(annotation(job, ATTEMPT)) if annotation(job, ATTEMPT).isdecimal() else 1


def backoff_after(settings: Settings, attempt: int) -> float:
    return min(_FIRST_BACKOFF * 2.0 ** min(attempt - 1, 30), settings.requeue_interval * 60)


def pod_failure(pods: Iterable[Object]) -> str:
    """Why the newest Pod has failed or cannot start. The Job's deadline deletes that Pod, and the cause."""
    newest = max(pods, key=lambda pod: pod["metadata"]["creationTimestamp"], default={})
    status = newest.get("status", {})
    causes = [one for one in status.get("conditions", ()) if one.get("reason") == "Unschedulable"]
    causes += (
        state for one in status.get("containerStatuses", ()) for state in one.get("state", {}).values()
    )
    for cause in causes:
        if cause.get("reason") not in (None, "ContainerCreating", "Completed"):
            return f"{cause['reason']}: {cause.get('message', '').strip()[-500:]}".removesuffix(": ")
    return ""
