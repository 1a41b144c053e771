"""Reporting on a fan-out: in the home object's status or, where that has no room, in Events."""

import time
from http import HTTPStatus

import orjson

from ...client.events import record_event
from ...client.writer import Writer
from ...model.builtin_kinds import is_built_in
from ...model.errors import ApiError
from ...model.names import digest
from ...model.objects import Object, key_of
from ...model.typed.conditions import Condition
from ...model.typed.fan_out_status import FIELD, READY
from ...model.typed.models import to_json
from ...store.inspect.run_history import FAN_OUT_SLOT
from ..run_backend import RunBackend
from .summary import Summary

_WRITTEN_AT, _NO_ROOM = "status-written", "status-has-no-room"  # slots of the memo
_INTERVAL = 0.9  # This is just less than the time for which reports are gathered.


def report(backend: RunBackend, summary: Summary) -> float:
    """Returns the seconds after which to report again, if a write has been put off."""
    run, obj, lines = backend.run, summary.obj, list(map(backend.redact, summary.lines))
    run.memo[FAN_OUT_SLOT] = orjson.dumps(lines).decode()
    if run.read_only:  # Nothing was delivered, so the counts would be false.
        return 0
    counts = to_json(summary.counts, keep_nulls=False)
    if not _has_room(backend, obj, counts):
        _record_event(backend, obj, summary, lines)
        return 0
    written_at = run.memo[_WRITTEN_AT] = run.assignment.memo.get(_WRITTEN_AT, "0")
    rest = float(written_at) + _INTERVAL - time.time()
    is_progress = (
        summary.ready.reason == Condition.of(obj, READY).reason and summary.is_under_way and not summary.error
    )
    if is_progress and run.runtime.has_timers and 0 < rest <= _INTERVAL:
        return rest
    writes = run.writes
    counts = to_json(
        summary.counts, keep_nulls=True
    )  # A merge patch would keep the stage of an earlier edit.
    Writer(backend).patch_status(obj, {FIELD: counts}, [summary.ready], version="", allow_loss=True)
    if run.writes > writes:
        run.memo[_WRITTEN_AT] = str(time.time())
    return 0


def _has_room(backend: RunBackend, obj: Object, counts: Object) -> bool:
    """A dry run shows it, and leaves alone a Ready condition that is another controller's."""
    kind, key = backend.run.declared_access.readable[0].kind, key_of(backend.name, obj)
    if is_built_in(kind) or not backend.resource(kind).has_status:
        return False
    if FIELD in (obj.get("status") or ()):
        return True
    if backend.memo.get(_NO_ROOM) != digest(counts):  # The CRD may have gained the field since.
        try:
            answer = backend.call(
                lambda api, timeout: api.patch(
                    kind,
                    key.namespace,
                    key.name,
                    {"status": {FIELD: counts}},
                    manager=backend.manager,
                    subresource="status",
                    dry_run=True,
                    dropped=set(),
                    timeout=timeout,
                )
            )
        except ApiError as error:
            if error.code != HTTPStatus.UNPROCESSABLE_ENTITY:
                raise
        else:
            if FIELD in (answer.get("status") or ()):
                return True
    backend.memo[_NO_ROOM] = digest(counts)
    return False


def _record_event(backend: RunBackend, obj: Object, summary: Summary, lines: list[str]) -> None:
    """Only for an outcome, since Events are rationed. The key's own failure tells of a bad selector."""
    is_stuck, is_idle = (
        any(one.is_stuck for one in summary.states),
        not summary.states and not summary.selector,
    )
    if not (summary.error or is_idle or (summary.is_under_way and not is_stuck)):
        warning = is_stuck or not summary.ready.status
        record_event(backend, obj, summary.ready.reason, "\n".join(lines), warning=warning)
