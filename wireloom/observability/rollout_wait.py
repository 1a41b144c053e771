"""Waiting for a rollout to end, for `wireloom rollout status --wait`."""

import re
import time
from typing import Literal, NamedTuple

from .. import output
from ..model.errors import WireloomError
from ..store import Store
from ..store.errors import StoreUnavailable
from ..store.rollouts.reports import Report
from .situation import Situation

NO_STAGES = "no process has a --rollout-stage, so a new revision gets every cluster at once"

_POLL_INTERVAL = 0.25
_TIME_TO_APPEAR = 10.0  # for workers that were started just before the command
_COUNTDOWN = re.compile(r"\d+ (s more|of \d+ keys)")


class _Standing(NamedTuple):
    """An `unknown` one says nothing of whether a later result is new."""

    result: Literal["unknown", "pending", "done", "failed"]
    words: str = ""
    is_certain: bool = False  # It cannot be the result of an earlier attempt under the same name.


def wait_for_rollout(store: Store, revision: str, timeout: float) -> None:
    """Raises if it fails. A result that is there from the start may soon be replaced by new workers."""
    began, since, has_moved, told = time.monotonic(), store.connection.now(), False, ""
    while True:
        try:
            standing = _standing(Situation(store), revision, since=since, has_moved=has_moved)
        except StoreUnavailable as error:  # The rollout outlasts Redis, and so must the pipeline.
            standing = _Standing("unknown", str(error))
        waited, has_moved = time.monotonic() - began, has_moved or standing.result == "pending"
        is_overdue = 0 < timeout < waited
        if standing.result in ("done", "failed"):
            if has_moved or standing.is_certain or waited > _TIME_TO_APPEAR or is_overdue:
                break
        elif is_overdue:
            raise WireloomError(f"the rollout has not ended within {timeout:g} s. {standing.words}")
        elif (gist := _COUNTDOWN.sub("", standing.words)) != told:
            output.note(standing.words)
            told = gist
        time.sleep(_POLL_INTERVAL)
    if standing.result == "failed":
        raise WireloomError(standing.words)


def _standing(situation: Situation, revision: str, *, since: float, has_moved: bool) -> _Standing:
    report, roles = situation.rollouts.report, {one.role for one in situation.alive}
    if not situation.rollouts.routes and roles == {"watcher", "scheduler", "worker"}:
        if revision in ("", *situation.revision_names.values()):
            return _Standing("failed", NO_STAGES, is_certain=True)
        # The workers of the named revision may be the first to have stages.
        return _Standing("unknown", f"Waiting for a worker of revision {revision}. So far {NO_STAGES}.")
    if not report or report.at < since or not report.stable:
        return _Standing("unknown", "Waiting for a watcher to report.")
    standing = _standing_in(report, revision or report.wanted, has_moved=has_moved)
    return standing._replace(is_certain=bool(report.wanted))  # The chart's names are digests of the workers.


def _standing_in(report: Report, revision: str, *, has_moved: bool) -> _Standing:
    rollouts = [one for name, one in report.rollouts.items() if revision in ("", name)]
    absent = f"Waiting for a worker of revision {revision}."
    if stopped := next((one for one in rollouts if one.state in ("halted", "aborted")), None):
        is_history = stopped.state == "aborted" and revision not in ("", *report.unused) and not has_moved
        return _Standing("unknown", absent) if is_history else _Standing("failed", stopped.message)
    if under_way := [one.message for one in rollouts if one.is_under_way]:
        return _Standing("pending", " ".join(under_way))
    if revision in ("", *report.stable):
        return _Standing("done")
    if revision in report.unused:
        advice = f"`wireloom rollout retry {revision}` rolls it out"
        return _Standing("failed", f"revision {revision} has been replaced: {advice}")
    return _Standing("pending", absent)
