"""A Lab's status, from its Pods, Srlinuxes and Links."""

import re
from collections.abc import Sequence

from wireloom import Condition
from wireloom.model.objects import Object

from ...apis.srlinux import defaults
from ...kit.manifests import given
from ...kit.objects import annotation
from ..render import init_containers
from ..render.startup import Plan, container_of
from ..resources import READY, LinkStatus, NodeState, NodeStatus
from ..topology.model import Link, Node
from .progress import Progress, is_wired

ENDED = ("Failed", "Succeeded")

_LONGEST = 200  # every node and link may have a message, and all must fit in one object
_LONGEST_CAUSE = 170  # so that a long one keeps its end, which says the most
_RUNTIMES_PREFIX = re.compile(".*(unable to start container process|error during container init): ")
_USUAL_WAITS = ("ContainerCreating", "PodInitializing")


def of_absent_node(node: Node, cluster: str | None, state: NodeState, message: str) -> NodeStatus:
    known = {"name": node.name, "kind": node.settings.kind, "image": node.settings.image, "pod": node.pod}
    return NodeStatus.model_validate(given(**known, state=state, message=message[:_LONGEST], cluster=cluster))


def of_node(
    node: Node, cluster: str, pod: Object, srlinux: Object | None, links: Sequence[Object] = ()
) -> NodeStatus:
    found = given(
        host=pod["spec"].get("nodeName"),
        address=pod["status"].get("podIP"),
        container_id=container_of(pod).get("containerID"),
    )
    return of_absent_node(node, cluster, *_state(pod, srlinux, links)).model_copy(update=found)


def of_link(name: str, link: Link, obj: Object | None, refusal: str = "") -> LinkStatus:
    wired = bool(obj and is_wired(obj))
    said = Condition.of(obj, "Wired").message or "The wiring operator has not seen it yet" if obj else ""
    message = "" if wired else (refusal or said or "It waits for its nodes")[:_LONGEST]
    return LinkStatus(name=name, endpoints=list(map(str, link.ends)), wired=wired, **given(message=message))


def config_phase(srlinux: Object) -> str:
    return str(srlinux.get("status", {}).get("startup-config", {}).get("phase", "pending"))


def readiness(
    nodes: Sequence[NodeStatus],
    links: Sequence[LinkStatus],
    broken: Sequence[str],
    unplaced_reason: str,
    refusals: Sequence[str],
) -> Condition:
    """The Ready condition. `broken` names the links that cannot be made, and `refusals` are of Services."""
    faults: dict[str, Sequence[str | None]] = {
        "NoRoom": [unplaced_reason] if unplaced_reason else [],
        "Unreachable": [node.message for node in nodes if node.state == "Unreachable"],
        "Failed": [f"{node.name}: {node.message}" for node in nodes if node.state == "Failed"]
        + [f"{' to '.join(link.endpoints)}: {link.message}" for link in links if link.name in broken]
        + list(refusals),
        "Starting": [f"{node.name}: {node.message}" for node in nodes if node.state != "Ready"]
        + [f"{' to '.join(link.endpoints)}: {link.message}" for link in links if not link.wired],
    }
    for reason, causes in faults.items():
        if distinct := list(dict.fromkeys(causes)):
            more = f" (and {len(distinct) - 1} more)" if distinct[1:] else ""
            return Condition(type=READY, status=False, reason=reason, message=f"{distinct[0]}{more}")
    return Condition(
        type=READY, status=True, reason="Ready", message="Every node is up, and every link wired"
    )


def _state(pod: Object, srlinux: Object | None, links: Sequence[Object]) -> tuple[NodeState, str]:
    container = container_of(pod)
    if pod["status"].get("phase") in ENDED:
        return (
            "Failed",
            f"Its Pod has ended: {pod['status'].get('message') or pod['status'].get('reason', '')}",
        )
    if not pod["spec"].get("nodeName"):
        return "Pending", Condition.of(pod, "PodScheduled").message or "Its Pod waits for a host"
    for one in init_containers.statuses(pod):
        if "running" in one.get("state", {}) and not init_containers.failure(one):
            return "Starting", "It waits for its wires, or is being set up"
        if not init_containers.lacks_programs(one) and (failed := init_containers.failure(one)):
            return "Failed", f"Its set-up failed: {_cause(failed)}"
    for one in (*pod["status"].get("initContainerStatuses", ()), container):
        waiting = one.get("state", {}).get("waiting", {})
        if waiting.get("reason") not in (None, *_USUAL_WAITS):
            last = waiting["reason"] == "CrashLoopBackOff" and one.get("lastState", {}).get("terminated")
            return "Failed", f"{waiting['reason']}: {_cause(last or waiting)}".removesuffix(": ")
    if "running" not in container.get("state", {}):
        return "Starting", "Its container is starting"
    progress = Progress.of(pod, links)
    if (left := Plan.of(pod).steps[progress.done :]) and not left[0].healthy:
        return "Starting", "Its exec lines wait for its wires" if left[0].wired else "It is being set up"
    if not container.get("ready"):
        return "Starting", "It is not healthy yet"
    if Condition.of(pod, "Ready").status is False:  # which is all that changes when a host dies
        return "Starting", "Its Pod is not ready: its host may be down"
    match srlinux and config_phase(srlinux):
        case "pending":
            return "Starting", "Its startup config is being loaded"
        case "failed":
            return "Failed", "Its startup config was rejected: see the Events of its Srlinux"
    if left:
        return "Starting", "Its exec lines are running"
    if not progress.failure and (rejected := annotation(pod, defaults.REJECTED)):
        return "Ready", f"It rejected these parts of its default config: {rejected}"
    return "Ready", progress.failure


def _cause(state: Object) -> str:
    """What a container's state says, without the layers that the runtime wraps it in."""
    said = _RUNTIMES_PREFIX.sub("", state.get("message", "")).strip()
    return said[-_LONGEST_CAUSE:] or (f"it exited with {state['exitCode']}" if "exitCode" in state else "")
