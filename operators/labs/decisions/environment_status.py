"""A Lab, in the terms of the ProblemEnvironment that it runs."""

from datetime import UTC, datetime

from wireloom import Condition

from ...apis.netcon.kinds import DEPLOYED, Container, ProblemEnvironment
from ...kit.conditions import is_true
from ...kit.manifests import Manifest, manifest
from ..resources import Lab

_FAULTS = ("Invalid", "NoRoom", "Failed")


def failed(cause: str) -> Condition:
    return Condition(type=DEPLOYED, status=False, reason="DeployFailed", message=cause)


def deployment(environment: ProblemEnvironment, lab: Lab) -> Condition:
    """The Deployed condition. Once True it stays so, and only the containers show later failures."""
    if is_true(environment, DEPLOYED) or lab.readiness.status:
        return Condition(type=DEPLOYED, status=True, reason="Deployed", message="The lab has come up")
    if lab.readiness.reason in _FAULTS:
        return failed(lab.readiness.message)
    return Condition(type=DEPLOYED, status=False, reason="NotDeployed", message="The lab is starting")


def containers(lab: Lab) -> list[Container]:
    """Empty while they cannot be inspected. A node counts as ready only once its links are wired."""
    if lab.readiness.reason in ("Unseen", "Invalid", "Unreachable", "Destroying"):
        return []
    loose_ends = (end for link in lab.status.links if not link.wired for end in link.endpoints)
    unwired = {end.rpartition(":")[0] for end in loose_ends}
    return [
        Container(
            name=node.name,
            image=node.image,
            containerID=node.container_id or "",
            container_name=f"clab-{lab.metadata.name}-{node.name}",
            managementIPAddress=node.address or "",
            ready=node.state == "Ready" and node.name not in unwired,
        )
        for node in lab.status.nodes
    ]


def deploy_log(environment: ProblemEnvironment, lab: Lab | None, deployed: Condition, now: float) -> Manifest:
    """The ConfigMap that logs the environment's latest attempt to deploy."""
    ended = datetime.fromtimestamp(int(now), UTC)
    started = environment.metadata.creation_timestamp or ended
    nodes, warnings = (lab.status.nodes, lab.status.warnings) if lab else ([], [])
    errors = [] if deployed.status else [deployed.message]
    data = {
        "stdout": "".join(f"{node.name} {node.state} {node.message or ''}".rstrip() + "\n" for node in nodes),
        "stderr": "".join(f"{line}\n" for line in warnings + errors),
        "startedAt": started.isoformat(),
        "endedAt": ended.isoformat(),
    }
    name = f"deploy-{environment.metadata.name}-{int(started.timestamp())}"
    return manifest("v1", "ConfigMap", name, environment.metadata.namespace, data=data)
