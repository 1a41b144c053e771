"""Wording for people: what woke a key, what it read and wrote, and the loop that it is in."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from .. import output
from ..model.objects import timestamp
from ..store.inspect.queue_scan import ItemReport
from ..store.inspect.run_history import Loop
from .blockers import Blocker

_CAUSES = {
    "": "a listing, or a new revision of its controller",
    "timer": "its timer: a Requeue, a resync or a retry",
    "retry": "`wireloom queue retry`",
    "approval": "`wireloom deletes approve`",
    "outside": "a call of `wake`",
    "many": "several changes to what it has read",
    "child": "a change to a child",
    "clusters": "a change to the list of clusters",
    "placement": "a change to its object at home, or to the clusters that this selects",
    "reports": "news from the keys of its clusters",
    "departure": "the removal of its cluster",
}
_TERMS = {"n": "in namespace", "l": "with the label", "i": "with the index value"}  # see api/terms.py
_MOST_NAMED = 3


def for_loop(loop: Loop) -> str:
    objects = _some(list(map(_for_object, loop.objects)))
    if rivals := [f"{one.controller} {one.key}" for one in loop.rivals]:
        return f"it fights with {_some(rivals)} over {objects}"
    how = f"by writing {objects}" if objects else "by asking to run again in less than a second"
    return f"it keeps waking itself, {how}"


def for_cause(cause: str) -> str:
    """A change to an object is CACHE|CLUSTER|NAMESPACE/NAME@VERSION. Else it is a topic or a word."""
    subject, _, version = cause.rpartition("@")
    if subject:
        event = "the deletion of" if version.startswith("gone:") else "a change to"
        return f"{event} {_for_object(subject)}"
    return f"a change to {for_read(cause)}" if "|" in cause else _CAUSES.get(cause, cause)


def for_write(write: str) -> str:
    subject, _, version = write.rpartition("@")
    return _for_object(subject) + (" (deleted)" if version.startswith("gone:") else "")


def _for_object(subject: str) -> str:
    cache, cluster, name = subject.split("|", 2)
    return f"{kind_of(cache)} {cluster}/{name}"


def for_read(topic: str) -> str:
    """Topics are described in `store/lua/lib/tracking.lua`."""
    match topic.split("|", 3):
        case ["cluster", cluster]:
            return f"the state of cluster {cluster}"
        case [cache, cluster, "o", name]:
            return f"{kind_of(cache)} {cluster}/{name}"
        case [cache, cluster, "q", term]:
            sort, _, value = term.partition(":")
            value = value.partition("=")[2] if sort == "i" else value  # an index is known by a hash
            narrowing = f" {_TERMS[sort]} {value}" if term else ""
            return f"each {kind_of(cache)} of {_place(cluster)}{narrowing}"
        case [cache, cluster, "s"]:
            return f"the state of the {kind_of(cache)} cache of {_place(cluster)}"
    return "the list of clusters"


def kind_of(cache: str) -> str:
    return cache.partition("~")[0].rpartition("/")[2]


def _place(cluster: str) -> str:
    return "the fleet" if cluster == "*" else cluster


def _some(names: Sequence[str]) -> str:
    return ", ".join(abridged(names, _MOST_NAMED))


def abridged(texts: Sequence[str], most: int) -> list[str]:
    return [*texts[:most], f"and {len(texts) - most} more"] if len(texts) > most else list(texts)


def ago(moment: str | float) -> str:
    """`moment` is a timestamp, or the seconds since 1970."""
    seconds = datetime.fromisoformat(moment).timestamp() if isinstance(moment, str) else moment
    return f"{output.duration(time.time() - seconds)} ago"


def time_after(seconds: float) -> str:
    now = datetime.now(UTC)
    latest = datetime.max.replace(tzinfo=UTC) - timedelta(days=1)  # an operator may ask for any delay
    return timestamp(now + timedelta(seconds=min(seconds, (latest - now).total_seconds())))


def next_run_in_words(report: ItemReport, blockers: Sequence[Blocker]) -> str:
    """`blockers` are those that stop this key."""
    if report.due_in is None:
        return "" if report.activity == "running" else "on change"
    delay = f"in {output.duration(report.due_in)}" if report.due_in >= 1 else ""
    if any(one.reason == "paused" for one in blockers):
        return f"{delay}, if resumed" if delay else "once resumed"
    if any(one.reason != "unready" for one in blockers):  # The keys of an unready cluster are still tried.
        return f"{delay}, if unblocked" if delay else "once unblocked"
    return delay or "now"
