"""A key's state in words, for `wireloom why` and the fleet's page."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from .. import output
from ..model.keys import Key
from ..model.objects import timestamp
from ..store import Store
from ..store.inspect.reports import Reports
from ..store.inspect.run_history import Entry, Loop, RunHistory
from ..store.membership.heartbeats import Heartbeat
from ..store.work_items import WorkItem
from . import cluster_rows, words
from .blockers import Blocker, find_blockers
from .cluster_rows import REDIS_FULL, ClusterRow
from .status_rows import workers_by_controller

_MOST_LINES = 25


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """What one controller last did with a key, and will do next. The fields are those of `why -o json`."""

    controller: str
    key: str
    state: str
    loop: str
    last_run: str | None
    task: str | None  # the id of the last run's Celery task
    woken_by: str
    read: list[str]
    last_write: str | None
    wrote: list[str]
    error: str
    failures: int
    waits_for: list[str]
    next_run: str | None
    _next_run_in_words: str  # orjson leaves out what begins with an underscore

    @property
    def lines(self) -> list[tuple[str, list[str]]]:
        failures = f", after {self.failures} failed runs" if self.failures > 1 else ""
        wrote_at = self.last_write
        earlier = f", in a run {_ago(wrote_at)}" if wrote_at and wrote_at != self.last_run else ""
        parts = {
            "State": [self.state + failures],
            "Hot loop": [self.loop],
            "Error": [self.error],
            "Waits for": self.waits_for,
            "Next run": [self._next_run_in_words],
            "Last run": [f"{_ago(self.last_run)}, at {self.last_run}" if self.last_run else "none yet"],
            "Woken by": [self.woken_by],
            "Read": self.read,
            "Wrote": [one + earlier for one in self.wrote] or ["nothing" if self.last_run else ""],
        }
        return [
            (heading, words.abridged(texts, _MOST_LINES)) for heading, texts in parts.items() if any(texts)
        ]


def explain(store: Store, key: Key, controller: str = "") -> list[Explanation]:
    """One for each controller that knows the key."""
    history = RunHistory(store.connection)
    alive, clusters = store.heartbeats.alive(), cluster_rows.member_rows(store)
    names = [controller] if controller else sorted(Reports(store.connection).controllers())
    entries = [entry for name in names if (entry := history.entry(WorkItem(name, key))).is_known]
    blocked_by = [
        *find_blockers(store, clusters, alive),
        *_outages(names, clusters, alive),
    ]
    own_caches = {
        name: cache for one in alive for name, has in one.controllers.items() for cache in has.caches
    }
    loops = history.loops()
    return [_explained(entry, blocked_by, loops, own_caches) for entry in entries]


def _outages(
    names: Sequence[str], clusters: Sequence[ClusterRow], alive: Sequence[Heartbeat]
) -> Iterator[Blocker]:
    for name in set(names) - set(workers_by_controller(alive)):
        yield Blocker("no-worker", f"No worker runs the controller {name}.", name)
    if all(one.role != "scheduler" for one in alive):
        yield Blocker("no-scheduler", "No scheduler is running.")
    for one in clusters:
        if not one.ready and one.error != REDIS_FULL:  # That is a blocker of its own.
            message = f"Cluster {one.name} is not ready: {one.error or 'syncing'}"
            yield Blocker("unready", message, cluster=one.name)


def _explained(
    entry: Entry, blocked_by: Sequence[Blocker], loops: Mapping[WorkItem, Loop], own_caches: Mapping[str, str]
) -> Explanation:
    report, run, writes = entry.report, entry.last_run, entry.last_writes
    item, last_failure = report.item, report.last_failure
    is_parked = bool(last_failure and last_failure.state == "parked")
    waits = [last_failure.error] if last_failure and is_parked else []
    waits += (blocker.message for blocker in blocked_by if blocker.stops(item.controller, item.key.cluster))
    own = own_caches.get(item.controller)  # a key's own object wakes it anyway, so that read is not tracked
    reads = [f"{words.kind_of(own)} {item.key}"] if own and run else []
    reads += map(words.for_read, entry.reads)
    return Explanation(
        controller=item.controller,
        key=str(item.key),
        state=report.state if report.activity or last_failure else "idle",
        loop=words.for_loop(loops[item]) if item in loops else "",
        last_run=_moment(run.at) if run else None,
        task=run.task if run else None,
        woken_by=words.for_cause(run.cause if run else entry.woken_by),
        read=list(dict.fromkeys(reads)),
        last_write=_moment(writes.at) if writes else None,
        wrote=list(dict.fromkeys(map(words.for_write, writes.objects if writes else ()))),
        error=last_failure.error if last_failure and not is_parked else "",
        failures=last_failure.failures if last_failure else 0,
        waits_for=waits,
        next_run=None if report.due_in is None else words.time_after(report.due_in),
        _next_run_in_words=words.next_run_in_words(report),
    )


def _moment(seconds: float) -> str:
    return timestamp(datetime.fromtimestamp(int(seconds), UTC))


def _ago(moment: str) -> str:
    return f"{output.duration(time.time() - datetime.fromisoformat(moment).timestamp())} ago"
