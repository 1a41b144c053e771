"""The workers: Redis knows what each runs now, and Flower remembers those that have gone."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ... import output
from ...store.inspect.reports import Reports
from ...store.membership.heartbeats import Heartbeat
from ...store.work_items import WorkItem
from ...store.workqueue.queue import BatchLease
from ..situation import Situation
from ..status_rows import process_row, replica_row
from .task_history import TaskHistory

_REMEMBERED = 3600  # seconds for which a worker that has gone is listed


class RunningTask(NamedTuple):
    id: str
    seconds: float
    items: Sequence[WorkItem]  # those that have yet to end


@dataclass(frozen=True)
class WorkerRow:
    name: str
    heartbeat: Heartbeat | None  # A worker sends none while it stops, or while its pool cannot start.
    is_heard: bool = False  # through Celery's events
    silent_for: float | None = None
    load: Sequence[float] = ()
    events: Counter[str] = field(default_factory=Counter)  # by type, since Flower started
    tickets: Sequence[str] = ()

    @property
    def state(self) -> str:
        if self.heartbeat:
            return "ready"
        return "stopping" if self.tickets else "unready" if self.is_heard else "gone"

    @property
    def explanation(self) -> str:
        if self.state == "stopping":
            return "It takes no more tasks, and still has the lease on some."
        if self.state == "unready":
            return "It takes no tasks, as when no process of its pool has started."
        silence = f" It was last heard {output.duration(self.silent_for)} ago." if self.silent_for else ""
        return "" if self.heartbeat else f"It has stopped, died or lost Redis.{silence}"


class Processes:
    """What Redis knows of the roles' processes."""

    def __init__(self, situation: Situation) -> None:
        self.workers = {one.id: one for one in situation.alive if one.role == "worker"}
        self.others: list[dict[str, Any]] = [
            process_row(one, situation.members) for one in situation.alive if one.role != "worker"
        ]
        self.others += map(replica_row, situation.replicas)
        self.leases: Mapping[str, BatchLease] = Reports(situation.store.connection).batch_leases()
        self.names = {*self.workers, *(lease.worker for lease in self.leases.values() if lease.worker)}


def worker_rows(processes: Processes, history: TaskHistory) -> list[WorkerRow]:
    rows = (worker_row(name, processes, history) for name in {*processes.names, *history.workers.data})
    recent = (one for one in rows if one.state != "gone" or (one.silent_for or 0) < _REMEMBERED)
    return sorted(recent, key=lambda one: (one.state == "gone", one.name))


def worker_row(name: str, processes: Processes, history: TaskHistory) -> WorkerRow:
    heartbeat, heard = processes.workers.get(name), history.workers.data.get(name)
    is_heard = bool(heard and heard.alive)
    last_heard = getattr(heard, "local_received", None)
    return WorkerRow(
        name,
        heartbeat,
        is_heard,
        silent_for=last_heard and time.time() - last_heard,
        load=heard.loadavg or () if is_heard else (),
        events=Counter(history.counter.get(name)),
        tickets=[id for id, lease in processes.leases.items() if lease.worker == name],
    )


def running_tasks(situation: Situation, processes: Processes, worker: WorkerRow) -> list[RunningTask]:
    reports, now = Reports(situation.store.connection), situation.store.connection.now()
    tasks = (
        RunningTask(id, now - processes.leases[id].started, reports.unsettled(id)) for id in worker.tickets
    )
    return sorted((task for task in tasks if task.items), key=lambda task: -task.seconds)
