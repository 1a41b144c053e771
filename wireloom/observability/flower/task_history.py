"""What Flower has heard of tasks and workers since it started, key by key."""

import copy
import re
import time
from collections import Counter
from collections.abc import Mapping, Set
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

from flower.events import EventsState

from ...model.text import printable
from ...store.broker.run_results import HANDED_BACK, RECONCILED, RunResult, decode_runs, event_fields
from ...store.broker.tasks import controller_of, task_name
from .trends import Trends

Task: TypeAlias = Any  # celery.events.state.Task

LOST = "LOST"
_LOST_RUN = RunResult("lost", "its worker died or lost the broker, so it runs again unless it had finished")
_UNFINISHED = ("RECEIVED", "STARTED")
_BETWEEN_KEYS = re.compile(r" (?=[^ /]+/)")  # A name may have spaces, but no slash.


class KeyRun(NamedTuple):
    task: Task
    result: RunResult


def runs_of(task: Task) -> dict[str, RunResult]:
    """By key, in its printable form. A task that began before Flower did has only the keys that failed."""
    told = getattr(task, "runs", None)
    if task.state in _UNFINISHED:
        usual = RunResult("running")
    elif task.state == LOST:
        usual = _LOST_RUN
    elif told is None:  # Its worker is of a release that gives one result for all keys.
        usual = RunResult("unknown", task.exception or task.result or "")
    else:
        usual = RECONCILED
    keys = _BETWEEN_KEYS.split(task.args) if task.args else []
    unusual = {printable(key): run for key, run in decode_runs(told or "").items()}
    return dict.fromkeys(keys, usual) | unusual


def with_traceback(run: RunResult, runs: Mapping[str, RunResult]) -> RunResult:
    """A key that shares another's traceback gets it, with a line that says whose it is."""
    if not (first := runs.get(printable(run.same_bug_as))):
        return run
    return run._replace(traceback=f"The same lines failed for {run.same_bug_as}:\n{first.traceback}")


def narrowed(task: Task, runs: Mapping[str, RunResult], keys: Set[str]) -> Task:
    """A copy of the task, as it would be with only those of its keys."""
    part = copy.copy(task)
    kept = {key: run for key, run in runs.items() if key in keys}
    part.args = " ".join(kept)
    if getattr(task, "runs", None) is not None:
        for key, run in kept.items():
            kept[key] = run if run.same_bug_as in keys else with_traceback(run, runs)
        vars(part).update(event_fields(kept))
        part.state = "FAILURE" if part.exception else "SUCCESS"
        ended = task.failed or task.succeeded
        part.failed, part.succeeded = (ended, None) if part.exception else (None, ended)
    return part


class TaskHistory(EventsState):  # type: ignore[misc]
    """Flower's own state, which also counts runs, and ends the tasks that no last event will end."""

    def __init__(self, trends: Trends, **limits: int) -> None:
        super().__init__(**limits)
        self._trends = trends
        self._without_lease: set[str] = set()

    def event(self, event: dict[str, Any]) -> None:
        super().event(event)
        task = self.task(event["uuid"]) if event["type"] in ("task-succeeded", "task-failed") else None
        if task and task.name:
            self._trends.note_runs(time.time(), controller_of(task.name), runs_of(task).values())

    def task(self, id: str) -> Task | None:
        return self.tasks.data.get(id)

    def runs_of_key(self, controller: str, key: str, most: int) -> list[KeyRun]:
        name, key = task_name(controller), printable(key)
        tasks = (task for task in self.tasks.data.values() if task.name == name and key in (task.args or ""))
        found = (
            KeyRun(task, with_traceback(runs[key], runs))
            for task in sorted(tasks, key=lambda task: task.timestamp or 0, reverse=True)
            if (runs := runs_of(task)).get(key, HANDED_BACK) != HANDED_BACK
        )
        return list(islice(found, most))

    def close_lost_tasks(self, leased: Set[str]) -> None:
        """A task must lack its lease in two calls in a row, since its last event may be on its way."""
        unfinished = {id for id, task in self.tasks.data.items() if task.state in _UNFINISHED}
        earlier, self._without_lease = self._without_lease, unfinished - leased
        for id in earlier & self._without_lease:
            task = self.tasks.data[id]
            task.state, task.result = LOST, _LOST_RUN.error
            self.search_engine.upsert(task)

    def correct_silent_workers(self, active: Counter[str]) -> None:
        """Flower would keep the figures of a worker's last heartbeat for ever. `active` counts the tasks."""
        for name, worker in self.workers.data.items():
            if not worker.alive:
                worker.active = active[name]
                self.metrics.worker_online.labels(name).set(0)
                self.metrics.worker_number_of_currently_executing_tasks.labels(name).set(active[name])
