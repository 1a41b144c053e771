"""Logging failed runs: the first few of each bug with their tracebacks, and then counts."""

import logging
import traceback
from collections.abc import Hashable

import structlog

from ..logs import repeats
from ..model.errors import ApiError, WireloomError
from .finalizers import lifecycle
from .run import Run
from .run_backend import invoke

_LONGEST_TRACEBACK = 16_000
_DEEPEST_CAUSE = 8
# The modules above an operator's function.
_CALLERS = (f"{__package__}.reconciler", lifecycle.__name__, invoke.__module__)

log = structlog.get_logger()


def failed(run: Run, error: BaseException, summary: str, **details: object) -> None:
    """`summary` has been redacted."""
    fields = _names(run) | {"error": summary} | details
    identity = run.manager, _bug(error)
    if isinstance(error, WireloomError):
        repeats.log(identity, logging.WARNING, "reconcile failed", **fields)
    elif repeats.admit(identity, logging.ERROR, "reconcile failed", **fields):
        trace = run.secrets.redact(_trace(error), longest=_LONGEST_TRACEBACK)
        log.error("reconcile failed", exception=trace, **fields)


def abandoned(run: Run, error: str) -> None:
    repeats.log(run.manager, logging.ERROR, "reconcile abandoned", **_names(run), error=error)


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


def _trace(error: BaseException) -> str:
    """From the operator's own function down."""
    frames = error.__traceback__
    while frames and frames.tb_next and frames.tb_frame.f_globals.get("__name__") in _CALLERS:
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames)).rstrip()
