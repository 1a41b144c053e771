"""Whether a Worker is down, and whether a lab is ready."""

from wireloom import Condition

from ...apis.netcon.kinds import READY, ProblemEnvironment, Worker
from ...kit.conditions import status_of
from ...kit.unreadable import Unreadable

NO_CONTAINERS = "No containers are reported"


def is_down(worker: Worker | Unreadable | None) -> bool:
    """Whether the Worker is gone or not Ready. One that has never had a heartbeat is not known to be down."""
    return worker is None or status_of(worker, READY) is False


def readiness(lab: ProblemEnvironment, worker: Worker | Unreadable | None) -> Condition:
    """The Ready condition, by the containers alone: the agent reports Deployed even after a failure."""
    if is_down(worker):
        message = f"Worker {lab.spec.worker_name} is {'not ready' if worker else 'gone'}"
        return Condition(type=READY, status=False, reason="WorkerNotReady", message=message)
    if not lab.status.containers:
        return Condition(type=READY, status=False, reason="NotReady", message=NO_CONTAINERS)
    if waiting := sorted(container.name for container in lab.status.containers if not container.ready):
        message = f"Waiting for {', '.join(waiting)}"
        return Condition(type=READY, status=False, reason="NotReady", message=message)
    return Condition(type=READY, status=True, reason="Ready", message="All containers are ready")
