"""A Lab, in the terms of the ProblemEnvironment that it runs."""

from datetime import UTC, datetime

from wireloom import Condition

from ...apis.netcon.kinds import DEPLOYED, Container, ProblemEnvironment
from ..resources import Lab

_FAULTS = ("Invalid", "NoRoom", "Failed")


def failed(cause: str) -> Condition:
    return Condition(type=DEPLOYED, status=False, reason="DeployFailed", message=cause)


def deployment(lab: Lab, *, was_deployed: bool) -> Condition:
    """The Deployed condition. Once True it stays so, and only the containers show later failures."""
    if was_deployed or lab.readiness.status:
        return Condition(type=DEPLOYED, status=True, reason="Deployed", message="The lab has come up")
    if lab.readiness.reason in _FAULTS:
        return failed(lab.readiness.message)
    return Condition(type=DEPLOYED, status=False, reason="NotDeployed", message="The lab is starting")


def containers(lab: Lab) -> list[Container]:
    """Empty while they cannot be inspected. A node counts as ready only once its links are wired."""
    if lab.readiness.reason in ("Unseen", "Invalid", "Unreachable", "Destroying"):
        return []
    unwired = {node for link in lab.status.links if not link.wired for node in link.nodes}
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


def deploy_log(
    environment: ProblemEnvironment, lab: Lab | None, deployed: Condition, *, now: float
) -> tuple[str, dict[str, str]]:
    """The name and data of the ConfigMap that logs the environment's latest attempt to deploy."""
    ended = datetime.fromtimestamp(int(now), UTC)
    started = environment.metadata.creation_timestamp or ended
    nodes, warnings = (lab.status.nodes, lab.status.warnings) if lab else ([], [])
    return f"deploy-{environment.metadata.name}-{int(started.timestamp())}", {
        "stdout": "".join(f"{node.name} {node.state} {node.message or ''}".rstrip() + "\n" for node in nodes),
        "stderr": "".join(
            f"{line}\n" for line in [*warnings, *([] if deployed.status else [deployed.message])]
        ),
        "startedAt": started.isoformat(),
        "endedAt": ended.isoformat(),
    }
