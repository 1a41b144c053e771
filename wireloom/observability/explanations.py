"""A key's state in words, for `wireloom why` and Flower."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from ..api.fan_out import is_coordinator
from ..client.scope import namespaces_in
from ..model.keys import Key
from ..model.objects import timestamp
from ..reconcile.deletions.gate import held_in_words
from ..store.inspect.run_history import Entry, RunHistory
from ..store.work_items import WorkItem
from ..store.workqueue.dispatch_gates import DispatchGates
from . import words
from .situation import Situation

_GONE = "gone: it has been deleted, never existed, or is outside the controller's selectors"
_MOST_LINES, _MOST_IN_SUMMARY = 25, 3


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """What one controller last did with a key, and will do next. The fields are those of `why -o json`."""

    controller: str
    key: str
    state: str
    paused: bool  # it is due, and a pause holds it back
    gone: bool  # it has no object
    loop: str
    last_run: str | None
    task: str | None  # the id of the last run's Celery task
    woken_by: str
    queued_by: str  # what its next run is for, while it waits
    read: list[str]
    last_write: str | None
    wrote: list[str]
    error: str
    failures: int
    waits_for: list[str]
    clusters: list[str]  # how far a fan-out has got, for its coordinator
    rollout: list[str]  # of a new revision of its controller, or of an edit of its fan-out object
    next_run: str | None
    _next_run_in_words: str  # orjson leaves out what begins with an underscore

    @property
    def next_run_in_words(self) -> str:
        return self._next_run_in_words

    @property
    def last_run_in_words(self) -> str:
        """A run that loses its process leaves only a failure."""
        return words.ago(self.last_run) if self.last_run else "none has ended" if self.error else "none yet"

    @property
    def badges(self) -> list[str]:
        """Its state in a few words, the most urgent first."""
        is_retry = self.state == "running" and self.error
        applies = {
            "looping": self.loop,
            "failing": is_retry,
            self.state: True,
            "paused": self.paused,
            "gone": self.gone,
        }
        return [badge for badge, is_so in applies.items() if is_so]

    @property
    def summary(self) -> list[str]:
        """What is wrong with it, or else what it waits to do, or else what it last did."""
        if problems := [*filter(None, [self.loop, self.error]), *self.waits_for[: self.state == "parked"]]:
            return problems
        if self.queued_by or not self.last_run:
            return [f"Queued by {self.queued_by or self.woken_by}"]
        wrote = f"Wrote {', '.join(words.abridged(self.wrote, _MOST_IN_SUMMARY)) or 'nothing'}"
        return [f"Woken by {self.woken_by}", wrote + self._earlier_run]

    @property
    def _earlier_run(self) -> str:
        wrote_at = self.last_write
        return f", in a run {words.ago(wrote_at)}" if wrote_at and wrote_at != self.last_run else ""

    @property
    def lines(self) -> list[tuple[str, list[str]]]:
        failures = f", after {self.failures} failed runs" if self.failures > 1 else ""
        parts = {
            "State": [self.state + failures],
            "Object": [_GONE if self.gone else ""],
            "Hot loop": [self.loop],
            "Error": [self.error],
            "Clusters": self.clusters,
            "Rollout": self.rollout,
            "Waits for": self.waits_for,
            "Queued by": [self.queued_by],
            "Next run": [self.next_run_in_words],
            "Last run": [self.last_run_in_words + (f", at {self.last_run}" if self.last_run else "")],
            "Woken by": [self.woken_by],
            "Read": self.read,
            "Wrote": [one + self._earlier_run for one in self.wrote] or ["nothing" if self.last_run else ""],
        }
        return [
            (heading, words.abridged(texts, _MOST_LINES)) for heading, texts in parts.items() if any(texts)
        ]


def explain(situation: Situation, key: Key, controller: str = "") -> list[Explanation]:
    """One for each controller that knows the key."""
    history = RunHistory(situation.store.connection)
    items = (WorkItem(name, key) for name in ([controller] if controller else situation.controllers))
    entries = (entry for entry in map(history.entry, items) if entry.is_known)
    return [_explained(situation, one, history.topics_read(one.report.item)) for one in entries]


def explain_briefly(situation: Situation, items: Iterable[WorkItem]) -> list[Explanation]:
    """Without tracked reads, of which a key may have thousands."""
    history = RunHistory(situation.store.connection)
    return [_explained(situation, history.entry(item), ()) for item in items]


def is_gone(situation: Situation, item: WorkItem) -> bool | None:
    """Whether the controller's caches lack the key's object. None if they cannot tell."""
    key, own = item.key, _own_caches(situation, item.controller)
    has_object = situation.store.caches.has(key.cluster, own, f"{key.namespace}/{key.name}")
    return None if has_object is None else not has_object


def why_unknown(situation: Situation, key: Key) -> str:
    for blocker in situation.blockers_in("", key.cluster):
        if blocker.reason == "unready":
            return (
                f"no controller has the key {key}, and its object may not have been seen. {blocker.message}"
            )
    only = namespaces_in(DispatchGates(situation.store.connection).status().scope)
    if only and key.namespace not in only:
        return f"no controller has the key {key}: --only-namespace leaves out all but {', '.join(only)}"
    return (
        f"no controller has the key {key}: check the name with `wireloom get`, and the selectors. "
        "A cluster-scoped object's key is cluster//name. A key is forgotten once its object has been "
        "finalized, or an hour after it has gone. "
        "A terminating object may be waiting for a finalizer that no controller declares"
    )


def _explained(situation: Situation, entry: Entry, topics: Iterable[str]) -> Explanation:
    report, run, writes = entry.report, entry.last_run, entry.last_writes
    item, last_failure = report.item, report.last_failure
    is_parked, blockers = bool(last_failure and last_failure.state == "parked"), situation.blockers_of(item)
    waits = [last_failure.error] if last_failure and is_parked else []
    if last_failure and (held := situation.store.deletions.held_of(item)):
        waits = list(dict.fromkeys([*waits, held_in_words(item, held)]))
    own, is_due = _own_caches(situation, item.controller), report.activity == "waiting"
    # A key's own object wakes it anyway, so that read is not tracked.
    reads = [f"{words.kind_of(own[0])} {item.key}"] if own and run else []
    return Explanation(
        controller=item.controller,
        key=str(item.key),
        state=report.state,
        paused=is_due and situation.is_paused(item.controller, item.key.cluster),
        gone=entry.is_orphan if (gone := is_gone(situation, item)) is None else gone,
        loop=words.for_loop(situation.loops[item]) if item in situation.loops else "",
        last_run=_moment(run.at) if run else None,
        task=run.task if run else None,
        woken_by=words.for_cause(run.cause if run else entry.woken_by),
        queued_by=words.for_cause(entry.woken_by) if run and is_due else "",
        read=list(dict.fromkeys([*reads, *map(words.for_read, topics)])),
        last_write=_moment(writes.at) if writes else None,
        wrote=list(dict.fromkeys(map(words.for_write, writes.objects if writes else ()))),
        error=last_failure.error if last_failure and not is_parked else "",
        failures=last_failure.failures if last_failure else 0,
        waits_for=[*waits, *(blocker.message for blocker in blockers)],
        clusters=RunHistory(situation.store.connection).fan_out_report(item)
        if is_coordinator(item.controller)
        else [],
        rollout=list(situation.rollouts.concerning(item)),
        next_run=None if report.due_in is None else words.time_after(report.due_in),
        _next_run_in_words=words.next_run_in_words(report, blockers),
    )


def _own_caches(situation: Situation, controller: str) -> Sequence[str]:
    """Empty for a controller that has no kind, or that no worker has."""
    infos = (one.controllers[controller] for one in situation.alive if controller in one.controllers)
    return next((info.caches for info in infos if info.caches), ())


def _moment(seconds: float) -> str:
    return timestamp(datetime.fromtimestamp(int(seconds), UTC))
