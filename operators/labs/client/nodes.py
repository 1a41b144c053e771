"""Reaching the nodes of a running lab."""

import subprocess
from dataclasses import dataclass

from wireloom import Client, FleetClient, WireloomError
from wireloom.model.objects import Object

from ..render.startup import container_of
from ..resources import POD, Lab, NodeStatus
from ..topology.findings import BadTopology
from ..topology.reader import read_lab


@dataclass(frozen=True)
class Target:
    cluster: Client
    pod: Object
    container: str


@dataclass(frozen=True)
class Result:
    node: str
    returncode: int | None  # None if it did not run to its end
    stdout: str
    stderr: str


def labels_of(lab: Lab) -> dict[str, dict[str, str]]:
    """The labels of each node, with those that containerlab adds."""
    try:
        nodes = read_lab(lab).nodes
    except BadTopology as bad:
        raise WireloomError(f"the topology of lab {lab.metadata.name} cannot be read: {bad}") from None
    return {name: node.labels for name, node in nodes.items()}


def locate(fleet: FleetClient, lab: Lab, node: NodeStatus) -> Target:
    """The node's running Pod. A container ID in the Lab's status shows that the Pod is the lab's own."""
    cluster = fleet.cluster(node.cluster) if node.cluster and node.container_id else None
    pod = cluster and cluster.get(POD, node.pod, namespace=lab.status.namespace)
    if not (cluster and pod and "running" in container_of(pod).get("state", {})):
        raise WireloomError(f"{node.name} is not running")
    return Target(cluster, pod, container_of(pod)["name"])


def run(fleet: FleetClient, lab: Lab, node: NodeStatus, command: list[str], *, timeout: float) -> Result:
    try:
        target = locate(fleet, lab, node)
        done = target.cluster.exec(
            target.pod, command, container=target.container, timeout=timeout, check=False
        )
    except subprocess.TimeoutExpired as late:
        return Result(
            node.name, None, _text(late.stdout), f"{_text(late.stderr)}still running after {timeout:g} s\n"
        )
    except WireloomError as error:
        return Result(node.name, None, "", f"{error}\n")
    return Result(node.name, done.returncode, _text(done.stdout), _text(done.stderr))


def _text(output: bytes | None) -> str:
    return (output or b"").decode(errors="replace")
