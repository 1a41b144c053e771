"""Reporting failed runs. The log gets the first few of each bug in full, and the key's object an Event."""

import logging
import time
import traceback
from collections.abc import Hashable
from contextlib import suppress

import structlog

from ..client import asynchronous
from ..client.events import event_for, send_event
from ..logs import repeats
from ..model.errors import ApiError, InvalidObject, Unreachable, WireloomError
from ..model.names import digest
from ..model.objects import Object
from ..store.reads import Parked
from ..store.workqueue.tickets import Traceback
from .fan_out import delivery
from .finalizers import lifecycle
from .run import Run
from .run_backend import RunBackend, invoke

SLOT = "failure-event"  # of the memo
WORKER_STOPPED = "its worker was stopped before it had finished"
_EVENT_RENEWAL = 1200  # A cluster keeps an Event for an hour, and a key may fail for longer.
_LONGEST_TRACEBACK = 16_000
_DEEPEST_CAUSE = 8
# The modules above an operator's function.
_CALLERS = (
    f"{__package__}.reconciler",
    lifecycle.__name__,
    delivery.__name__,
    invoke.__module__,
    asynchronous.__name__,
    "concurrent.futures",
)

log = structlog.get_logger()


def failed(run: Run, error: BaseException, summary: str, **details: object) -> Traceback:
    """`summary` has been redacted. Returns the traceback for Flower."""
    fields, bug = _names(run) | {"error": summary} | details, _bug(error)
    # Formatting takes longer than a run, so the keys of a batch that meet one bug share a traceback.
    # A dead cluster is no bug, and fails a batch of its own at each retry.
    shared = run.batch.tracebacks.get(bug) or Traceback(
        run.key, summary if isinstance(error, Unreachable) else _trace(run, error)
    )
    run.batch.tracebacks.setdefault(bug, shared)
    identity = run.manager, bug
    if isinstance(error, WireloomError):
        repeats.log(identity, logging.WARNING, "reconcile failed", **fields)
    elif repeats.admit(identity, logging.ERROR, "reconcile failed", **fields):
        own = shared.text if shared.key == run.key else _trace(run, error)
        log.error("reconcile failed", exception=own, **fields)
    return shared


def abandoned(run: Run, error: str) -> None:
    repeats.log(run.manager, logging.ERROR, "reconcile abandoned", **_names(run), error=error)


def warn_owner(backend: RunBackend, error: BaseException, summary: str) -> None:
    """Record a Warning on the key's object, unless its own `Invalid` Event already has this error."""
    subject = backend.run.subject
    is_invalid = isinstance(error, InvalidObject) and subject and _uid(error.obj) == _uid(subject)
    _record(backend, summary, only_note=bool(is_invalid))


def catch_up(backend: RunBackend) -> None:
    """A run that has timed out, or lost its process, could send no Event. Its retry sends it."""
    earlier = backend.run.assignment
    failure = earlier.last_failure
    if not (failure and failure.state == "failing" and failure.error != WORKER_STOPPED):
        return
    if not earlier.memo.get(SLOT, "").startswith(digest(failure.error)):
        _record(backend, failure.error)


def _record(backend: RunBackend, summary: str, *, only_note: bool = False) -> None:
    run, note = backend.run, f"{digest(summary)} {time.time() // _EVENT_RENEWAL:.0f}"
    if run.subject and not run.read_only and backend.memo.get(SLOT) != note:
        with suppress(WireloomError, Parked):  # The key's outcome must not depend on its Event.
            run.require_key()
            event = event_for(backend, run.subject, "ReconcileFailed", summary, warning=True)
            if only_note or send_event(backend, event):
                backend.memo[SLOT] = note


def _uid(obj: Object) -> object:
    return obj["metadata"].get("uid")


def _names(run: Run) -> dict[str, object]:
    return {"controller": run.controller.name, "key": str(run.key)}


def _bug(error: BaseException, depth: int = _DEEPEST_CAUSE) -> Hashable:
    """What was raised, by which lines, and on what account. Not the message, which may name the key."""
    lines = frozenset((at.f_code.co_filename, line) for at, line in traceback.walk_tb(error.__traceback__))
    refusal = (error.code, error.reason) if isinstance(error, ApiError) else None
    members = error.exceptions[:1] if isinstance(error, BaseExceptionGroup) else ()
    causes = (*members, error.__cause__ or error.__context__) if depth else ()
    below = tuple(_bug(cause, depth - 1) for cause in causes if cause is not None)
    return hash((type(error).__qualname__, refusal, lines, below))


def _trace(run: Run, error: BaseException) -> str:
    """From the operator's own function down, and redacted."""
    frames = error.__traceback__
    while frames and frames.tb_next and frames.tb_frame.f_globals.get("__name__", "").startswith(_CALLERS):
        frames = frames.tb_next
    text = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
    return run.secrets.redact(text, longest=_LONGEST_TRACEBACK)
