"""Running one key: which function is called, and what its end means for the queue."""

import time
import traceback
from collections.abc import Callable

import structlog

from ..model.errors import Conflict, TerminalError, UsageError, WireloomError
from ..model.keys import Key
from ..model.objects import Object, is_terminating
from ..store.jobs import Job, Trouble, retry_delay
from ..store.reads import Parked
from ..store.tickets import Outcome
from .caches import in_scope
from .context import Context
from .controllers import Reconciler
from .declarations import HOME, Requeue
from .reading import Reading
from .run import Run
from .sensitive import redact

_LONGEST_ERROR = 1000
_FINALIZER_ATTEMPTS = 5

log = structlog.get_logger()


class _NotOurs(Exception):
    """The key is not, or no longer, this controller's to run."""


def reconcile(run: Run) -> Outcome:
    """Whatever the operator's code raises becomes part of the outcome."""
    with structlog.contextvars.bound_contextvars(controller=run.controller.name, key=str(run.key)):
        try:
            requeue, exists = _dispatch(run)
        except _NotOurs:
            return Outcome(run.assignment.job, forget=True, forgiven=run.forgiven)
        except Parked as parked:
            log.debug("parked", reason=str(parked))
            return _unfinished(run, Trouble("parked", str(parked), _failures(run)), after=parked.after)
        except BaseException as error:  # even sys.exit() ends only its own key
            return _failed(run, error)
        finally:
            run.over = True
        report = log.info if run.writes else log.debug
        report("reconciled", writes=run.writes, ms=round((time.monotonic() - run.started) * 1000))
        return _finished(run, requeue, exists)


def abandon(run: Run) -> Outcome:
    """Give up on a run that is past its deadline, from another thread."""
    run.over = True
    error = f"timed out after {run.controller.timeout:g} s"
    log.error("reconcile abandoned", controller=run.controller.name, key=str(run.key), error=error)
    trouble = Trouble("failing", error, _failures(run) + 1)
    job, after = run.assignment.job, retry_delay(trouble.failures)
    return Outcome(job, after=after, reset_timer=True, trouble=trouble, suspect=True, abandoned=True)


def _dispatch(run: Run) -> tuple[Requeue | None, bool]:
    """What the function returned, and whether the key still has an object or needs none."""
    controller, key, member = run.controller, run.key, run.batch.claim.member
    if member is None or (controller.clusters is HOME and not member.is_home):
        raise _NotOurs
    ctx = Context(run, key.cluster, run.grants)
    if controller.kind is None:
        if not controller.runs_in(member) or key != singleton_key(controller.name, key.cluster):
            raise _NotOurs
        return _call(controller.function, ctx, key), True

    if not (controller.runs_in(member) or controller.finalizer):
        raise _NotOurs
    obj = _own_object(run)
    selected = controller.runs_in(member) and (
        obj is None or (controller.selects(obj["metadata"]) and in_scope(controller.kind, obj))
    )
    if obj and (finalizer := controller.finalizer):
        if is_terminating(obj) or not selected:
            if controller.holds(obj["metadata"]):
                if requeue := _call(finalizer.function, ctx, key):
                    return requeue, True
                _edit_finalizers(run, ctx, obj, lambda names: [n for n in names if n != finalizer.name])
            raise _NotOurs
        if not controller.holds(obj["metadata"]):
            _edit_finalizers(run, ctx, obj, lambda names: list(dict.fromkeys([*names, finalizer.name])))
    if not selected:
        raise _NotOurs
    return _call(controller.function, ctx, key), obj is not None


def singleton_key(controller: str, cluster: str) -> Key:
    return Key(cluster, "", controller)


def _own_object(run: Run, *, live: bool = False) -> Object | None:
    key, own = run.key, run.grants.readable[0]
    if not own.cache_for(key.namespace):
        raise _NotOurs
    namespace, obj = Reading(run, run.grants, key.cluster).get_declared(
        own, key.namespace, key.name, live=live
    )
    if namespace != key.namespace:
        # An owner reference does not say that its kind is cluster-scoped. One object must have one key.
        proper = Job(run.controller.name, Key(key.cluster, namespace, key.name))
        run.runtime.store.queue.wake([proper], "fresh", cause="child")
        raise _NotOurs
    return obj


def _edit_finalizers(run: Run, ctx: Context, obj: Object, edit: Callable[[list[str]], list[str]]) -> None:
    """The list is replaced whole, so only the version that was read may be written over."""
    for attempts_left in reversed(range(_FINALIZER_ATTEMPTS)):
        metadata = obj["metadata"]
        names = edit(metadata.get("finalizers") or [])
        try:
            ctx.patch(obj, {"metadata": {"finalizers": names or None}}, version=metadata["resourceVersion"])
            return
        except Conflict:
            newer = _own_object(run, live=True)
            if not newer or newer["metadata"]["uid"] != metadata["uid"]:
                raise _NotOurs from None  # and that change runs the key again
            if is_terminating(newer) != is_terminating(obj):
                raise _NotOurs from None
            if not attempts_left:
                raise
            obj = newer


def _call(function: Reconciler, ctx: Context, key: Key) -> Requeue | None:
    result = function(ctx, key)
    if result is not None and not isinstance(result, Requeue):
        raise UsageError(f"a reconciler returns None or Requeue(after=seconds), not {type(result).__name__}")
    return result


def _finished(run: Run, requeue: Requeue | None, exists: bool) -> Outcome:
    earlier = run.assignment
    delays = [*([requeue.after] if requeue else []), *filter(None, [exists and run.controller.resync])]
    return Outcome(
        earlier.job,
        after=min(delays, default=None),
        reset_timer=earlier.trouble is not None or not exists,
        suspect=run.doubtful,
        orphan=not exists and not requeue,
        forgiven=run.forgiven,
        unread=list(earlier.reads - run.reader.tracked),
        memo=None if run.memo == earlier.memo else run.memo,
    )


def _failed(run: Run, error: BaseException) -> Outcome:
    summary = redact(f"{type(error).__name__}: {error}", run.secrets)[:_LONGEST_ERROR].removesuffix(": ")
    summary = summary.encode(errors="replace").decode()  # JSON cannot hold a lone surrogate
    terminal = isinstance(error, TerminalError)
    trouble = Trouble("terminal" if terminal else "failing", summary, _failures(run) + 1)
    after = None if terminal else retry_delay(trouble.failures)
    details = {"failures": trouble.failures, "retry_in": after and round(after, 1)}
    if isinstance(error, WireloomError):
        log.warning("reconcile failed", error=summary, **details)
    else:
        log.error("reconcile failed", error=summary, exception=redact(_trace(error), run.secrets), **details)
    return _unfinished(run, trouble, after=after)


def _trace(error: BaseException) -> str:
    """From the operator's own function down."""
    frames = error.__traceback__
    while frames and frames.tb_next and frames.tb_frame.f_code.co_filename == __file__:
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames)).rstrip()


def _unfinished(run: Run, trouble: Trouble, *, after: float | None) -> Outcome:
    earlier = run.assignment
    return Outcome(
        earlier.job,
        after=after,
        reset_timer=trouble.state != "parked",
        trouble=trouble,
        suspect=run.doubtful or earlier.suspect,
        forgiven=run.forgiven,
        unread=list(earlier.reads - run.reader.tracked),
        memo={**earlier.memo, **run.memo} if run.memo else None,
    )


def _failures(run: Run) -> int:
    return run.assignment.trouble.failures if run.assignment.trouble else 0
