"""A key's state in words, for `wireloom why` and the fleet's page."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..model.keys import Key
from ..store import Store
from ..store.diary import Diary, Entry
from ..store.jobs import Job
from ..store.reports import Reports
from ..store.standing import Standing
from . import members
from .holds import Hold, holds
from .queue import next_run_in_words, time_after

_CAUSES = {
    "": "a listing of its kind, or a new revision",
    "timer": "its timer: a Requeue, a resync or a retry",
    "retry": "`wireloom queue retry`",
    "child": "a change to a child",
    "clusters": "a change to the list of clusters",
}


@dataclass(frozen=True, kw_only=True)
class Explanation:
    controller: str
    key: str
    state: str
    last_run: str | None
    task: str | None  # the id of the last run's Celery task
    woken_by: str | None
    read: list[str]
    wrote: list[str]
    error: str
    failures: int
    waits_for: list[str]
    next_run: str | None
    next_run_in_words: str
    loop: str

    @property
    def lines(self) -> list[tuple[str, list[str]]]:
        parts = {
            "State": [self.state + (f", after {self.failures} failed runs" if self.failures > 1 else "")],
            "Hot loop": [self.loop],
            "Last run": [self.last_run or "none yet"],
            "Woken by": [self.woken_by or ""],
            "Read": self.read,
            "Wrote": self.wrote or ["nothing" if self.last_run else ""],
            "Error": [self.error],
            "Waits for": self.waits_for,
            "Next run": [self.next_run_in_words],
        }
        return [(heading, texts) for heading, texts in parts.items() if any(texts)]


def explain(store: Store, key: Key, controller: str = "") -> list[Explanation]:
    """One for each controller that knows the key."""
    diary, alive = Diary(store.connection), store.processes.alive()
    names = [controller] if controller else sorted(Reports(store.connection).controllers())
    entries = [entry for name in names if (entry := diary.entry(Job(name, key))).is_known]
    held = holds(Standing(store.connection).restraints(), members.member_rows(store), alive)
    served = {name for one in alive if one.role == "worker" for name in one.controllers}
    held += (
        Hold("no-worker", f"No worker runs the controller {name}.", name) for name in set(names) - served
    )
    if all(one.role != "scheduler" for one in alive):
        held.append(Hold("no-scheduler", "No scheduler is running."))
    loops = diary.loops()
    return [_explained(entry, held, loops) for entry in entries]


def loop_in_words(job: Job, culprits: Sequence[Job]) -> str:
    if culprits == [job]:
        return "it keeps waking itself: each run causes the next"
    return (
        f"it fights with {', '.join(f'{one.controller} {one.key}' for one in culprits)}: each wakes the other"
    )


def _explained(entry: Entry, held: Sequence[Hold], loops: Mapping[Job, list[Job]]) -> Explanation:
    report, last, job, trouble = entry.report, entry.last_run, entry.report.job, entry.report.trouble
    is_parked = bool(trouble and trouble.state == "parked")
    waits = [trouble.error] if trouble and is_parked else []
    waits += (
        hold.message
        for hold in held
        if hold.controller in (None, job.controller)
        and hold.cluster in (None, job.key.cluster)
        and hold.reason not in ("registration", "read-only")
    )
    return Explanation(
        controller=job.controller,
        key=str(job.key),
        state=report.state if report.activity or trouble else "idle",
        last_run=time_after(last.at - time.time()) if last else None,
        task=last.task if last else None,
        woken_by=_cause_in_words(last.cause if last else entry.woken_by),
        read=list(map(_topic_in_words, entry.reads)),
        wrote=list(map(_write_in_words, last.wrote if last else ())),
        error=trouble.error if trouble and not is_parked else "",
        failures=trouble.failures if trouble else 0,
        waits_for=waits,
        next_run=None if report.due_in is None else time_after(report.due_in),
        next_run_in_words=next_run_in_words(report),
        loop=loop_in_words(job, loops[job]) if job in loops else "",
    )


def _cause_in_words(cause: str) -> str:
    match cause.split("|", 2):
        case [cache, cluster, change] if "@" in change:
            name, _, version = change.rpartition("@")
            happening = "the deletion of" if version.startswith("gone:") else "a change to"
            return f"{happening} {_kind(cache)} {cluster}/{name}"
        case [_]:
            return _CAUSES.get(cause, cause)
    return f"a change to {_topic_in_words(cause)}"


def _write_in_words(write: str) -> str:
    return _cause_in_words(write).removeprefix("a change to ").replace("the deletion of", "deleted", 1)


def _topic_in_words(topic: str) -> str:
    """Topics are described in _tracking.lua."""
    match topic.split("|", 3):
        case ["cluster", cluster]:
            return f"the state of cluster {cluster}"
        case [cache, cluster, "o", name]:
            return f"{_kind(cache)} {cluster}/{name}"
        case [cache, cluster, "q", term]:
            return f"a list of {_kind(cache)} in {_place(cluster)}" + (f", by {term}" if term else "")
        case [cache, cluster, "s"]:
            return f"whether {_place(cluster)} can answer for {_kind(cache)}"
    return "the list of clusters"


def _kind(cache: str) -> str:
    return cache.partition("~")[0].rpartition("/")[2]


def _place(cluster: str) -> str:
    return "the fleet" if cluster == "*" else cluster
