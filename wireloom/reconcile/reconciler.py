"""Running one key: which function is called, and what its end means for the queue."""

import contextvars
import logging
import time
from concurrent import futures
from functools import partial
from http import HTTPStatus
from typing import Any

import structlog

from ..api.declarations import HOME, Requeue
from ..client.asynchronous.activity import finished
from ..client.asynchronous.event_loop import shared_loop
from ..logs import repeats
from ..model.errors import FieldsDropped, TerminalError
from ..model.keys import Key
from ..model.objects import Object, is_terminating
from ..store.deletions.brakes import encode_held
from ..store.membership.registry import Member
from ..store.reads import NamespaceNeeded, Parked
from ..store.work_items import LastFailure, WorkItem, retry_delay
from ..store.workqueue.counts import Usage
from ..store.workqueue.tickets import Outcome
from . import doubts, failure_log, read_ahead, renaming, schema_wait
from .cached_backend import CachedBackend
from .deletions import gate
from .fan_out import delivery
from .fan_out.coordinator import Coordinator
from .finalizers import deselection, lifecycle, namespace_access, remote_children
from .run import Run
from .run_backend import Steps, invoke
from .throttling import services

_LONGEST_ERROR = 1000
_WRITES_NOTED = 20
_PLACES_NAMED = 3
_READ_ONLY_REST = 60.0
_FAILURES_WHILE_GAINING = 3  # The back-off of a run that keeps getting further stops growing here.
_NO_PROGRESS = {doubts.SLOT, read_ahead.SLOT, failure_log.SLOT, services.SLOT}  # slots of the memo

log = structlog.get_logger()


class _NotOurs(Exception):
    """The key is not, or no longer, this controller's to run."""


def reconcile(run: Run) -> Outcome:
    """Whatever the operator's code raises becomes part of the outcome."""
    context, steps = _context_of(run), _reconcile(run)
    while not isinstance(step := context.run(_advance, steps), Outcome):
        futures.wait([step])
    return _accounted(run, step)


async def reconcile_on_loop(run: Run) -> Outcome:
    """The same, with a thread only for the steps before and after the operator's async function."""
    advance = partial(_context_of(run).run, _advance, _reconcile(run))
    while not isinstance(step := await run.batch.helper_threads.call(advance), Outcome):
        await finished(step)
    return _accounted(run, step)


def _context_of(run: Run) -> contextvars.Context:
    """A copy, which keeps the run's log fields from outlasting it."""
    context = contextvars.copy_context()
    context.run(structlog.contextvars.bind_contextvars, controller=run.controller.name, key=str(run.key))
    return context


def _advance(steps: Steps[Outcome]) -> futures.Future[Any] | Outcome:
    try:
        return next(steps)
    except StopIteration as end:
        outcome: Outcome = end.value
        return outcome


def _accounted(run: Run, outcome: Outcome) -> Outcome:
    usage = Usage(time.monotonic() - run.started, tuple(run.calls))
    if run.assignment.placement:
        outcome = outcome._replace(
            fulfilled=run.fulfilled.text if run.fulfilled and not outcome.last_failure else ""
        )
    if held := run.deletions.held:
        outcome = outcome._replace(held=encode_held(held))
    return outcome._replace(wrote=run.wrote[:_WRITES_NOTED], usage=usage)


def _reconcile(run: Run) -> Steps[Outcome]:
    try:
        requeue, exists = yield from _dispatch(run)
    except _NotOurs:
        if run.deletions.held:
            return _held(run)
        return Outcome(run.assignment.item, forget=True, forgiven=run.forgiven)
    except delivery.Outdated:
        return Outcome(run.assignment.item, suspect=run.assignment.suspect, is_midway=True)
    except schema_wait.StillWaiting:
        earlier = run.assignment
        return Outcome(
            earlier.item,
            after=schema_wait.RECHECK,
            last_failure=earlier.last_failure,
            suspect=earlier.suspect,
        )
    except Parked as parked:
        log.debug("parked", reason=str(parked))
        return _unfinished(run, LastFailure("parked", str(parked), _failures(run)), after=parked.after)
    except BaseException as error:  # even sys.exit() ends only its own key
        if run.deletions.held and getattr(error, "status", None) == HTTPStatus.TOO_MANY_REQUESTS:
            return _held(run)  # That is how the official client hears of a held deletion.
        run.runtime.on_error(run.assignment.item, error)
        return _failed(run, error)
    finally:
        run.over = True
    # Even a log record that is dropped costs a tenth of a run.
    if run.writes or logging.root.isEnabledFor(logging.DEBUG):
        report = log.info if run.writes else log.debug
        writes = {"withheld_writes" if run.runtime.scope.read_only else "writes": run.writes}
        report("reconciled", **writes, ms=round((time.monotonic() - run.started) * 1000))
    return _held(run, requeue) if run.deletions.held else _finished(run, requeue, exists)


def abandon(run: Run) -> Outcome:
    """Give up on a run that is past its deadline, from another thread."""
    error = f"timed out after {run.controller.timeout:g} s"
    if run.activity and (culprit := shared_loop().blocked_at()):
        error += f", while {culprit} blocked the event loop"
    elif run.activity and (places := run.activity.waiting_places()):
        error += f", at {', '.join(places[:_PLACES_NAMED])}"
    run.cut_short()
    failure_log.abandoned(run, error)
    last_failure = LastFailure("failing", error, _failures(run) + 1)
    item, after = run.assignment.item, _retry_delay(run)
    outcome = Outcome(
        item,
        after=after,
        reset_timer=True,
        last_failure=last_failure,
        suspect=True,
        abandoned=True,
        memo=memo_so_far(run, last_failure),
    )
    return _accounted(run, outcome)


def memo_so_far(run: Run, last_failure: LastFailure, *, suspect: bool = True) -> dict[str, str]:
    """What the retry of a run that is `over` needs, in order to go on where that run stopped."""
    memo = run.assignment.memo | run.memo.copy()
    memo.pop(doubts.SLOT, None)
    return memo | _notes(run, last_failure, suspect=suspect)


def _notes(run: Run, last_failure: LastFailure | None, *, suspect: bool) -> dict[str, str]:
    notes = {doubts.SLOT: run.doubts.note(last_failure)} if suspect else {}
    if reads := run.read_ahead.note(finished=last_failure is None):
        notes[read_ahead.SLOT] = reads
    return notes


def _dispatch(run: Run) -> Steps[tuple[Requeue | None, bool]]:
    """What the function returned, and whether the key still has an object or needs none."""
    controller, key, member = run.controller, run.key, run.batch.claim.member
    if member is None or (controller.clusters is HOME and not member.is_home):
        raise _NotOurs
    if not run.runtime.scope.includes(key.cluster):
        raise Parked(f"--only-cluster leaves out cluster {key.cluster}")
    run.doubts.take_up_note(run.runtime.store.tickets)
    renaming.wait_for_earlier_names(run)
    backend = CachedBackend(run, key.cluster, run.declared_access)
    if controller.fan_out:
        return (yield from _dispatch_fan_out(backend))
    if controller.kind is None:
        if not controller.runs_in(member) or key != singleton_key(controller.name, key.cluster):
            raise _NotOurs
        schema_wait.check(run, None)
        if controller.singleton == "departure":
            return (yield from _run_departure(backend, member)), True
        _require_trusted_labels(run)
        return (yield from invoke(controller.function, backend)), True

    if not (controller.runs_in(member) or controller.has_finalizers):
        raise _NotOurs
    obj = run.subject = _own_object(backend)
    failure_log.catch_up(backend)
    schema_wait.check(run, obj)
    remote_children.collect_after_vanished_owners(backend, obj)
    selected = controller.runs_in(member) and (obj is None or deselection.selects_object(controller, obj))
    has_finalizer = bool(obj and controller.has_any_finalizer(obj["metadata"]))
    if has_finalizer:
        namespace_access.keep(backend)
    elif obj is None or is_terminating(obj) or not selected:
        namespace_access.release_if_unused(backend)
    if obj and is_terminating(obj):
        run.deletions.begin_clean_up(obj["kind"], key, obj["metadata"]["uid"])
        if controller.finalizer or remote_children.may_exist(run, obj):
            if requeue := (yield from lifecycle.finalize(backend, obj, selected=selected)):
                return requeue, True
            raise _NotOurs
    elif (
        obj
        and not selected
        and controller.cleans_up_on_deselection
        and controller.has_finalizer(obj["metadata"])
    ):
        deselection.confirm_deselection(backend, obj, member)
        run.deletions.begin_clean_up(obj["kind"], key, obj["metadata"]["uid"])
        if requeue := (yield from lifecycle.run_clean_up(backend, obj)):
            return requeue, True
        namespace_access.release_if_unused(backend)
    if not selected:
        raise _NotOurs
    deselection.note_selected(run)
    _require_trusted_labels(run)
    if obj:
        lifecycle.prepare(backend, obj)
    requeue = yield from invoke(controller.function, backend)
    if obj and is_terminating(obj):
        requeue = requeue or renaming.report_abandoned_finalizer(backend, obj)
    return requeue, obj is not None


def _dispatch_fan_out(backend: CachedBackend) -> Steps[tuple[Requeue | None, bool]]:
    run = backend.run
    if run.controller.is_coordinator:
        obj = run.subject = _own_object(backend)
        coordinator = Coordinator(backend, obj)
        requeue = coordinator.run()
        if not coordinator.has_work:
            raise _NotOurs
        return requeue, obj is not None
    if not ((placement := run.assignment.placement) or run.controller.runs_in(run.member(backend.name))):
        raise _NotOurs
    schema_wait.check(run, None)
    obj = _own_object(backend.in_cluster(run.runtime.home))
    if not placement:
        if obj:
            delivery.report_if_unlisted(backend, obj)
        raise _NotOurs
    return (yield from delivery.carry_out(backend, placement, obj)), placement.action == "deliver"


def _require_trusted_labels(run: Run) -> None:
    """A restored Redis may show a cluster with a label that it has since lost."""
    if run.batch.claim.registry_doubted and run.controller.clusters not in (HOME, ""):
        run.reader.members()  # This parks the key until registration has read the Secrets again.
        raise Parked("the list of clusters has just been read again", after=0)


def _run_departure(backend: CachedBackend, member: Member) -> Steps[Requeue | None]:
    if not member.leaving:
        raise _NotOurs
    backend.run.deletions.begin_clean_up("departure", backend.run.key, member.identity)
    backend.run.deletions.admit_clean_up()
    if not (requeue := (yield from invoke(backend.run.controller.function, backend))):
        backend.run.deletions.park_if_held()
        backend.run.runtime.store.registry.note_clean_up(member.name, backend.run.controller.name)
    return requeue


def singleton_key(controller: str, cluster: str) -> Key:
    return Key(cluster, "", controller)


def _own_object(backend: CachedBackend) -> Object | None:
    run, key, own = backend.run, backend.run.key, backend.declared_access.readable[0]
    if not own.cache_for(key.namespace):
        raise _NotOurs
    try:
        namespace, obj = backend.get_declared(own, key.namespace, key.name)
    except NamespaceNeeded:
        advice = f"a key without a namespace names no {own.kind.kind}: check the functions in watches="
        repeats.log(run.manager, logging.WARNING, advice, controller=run.controller.name, key=str(key))
        raise _NotOurs from None
    if namespace != key.namespace:
        # An owner reference does not say that its kind is cluster-scoped. One object must have one key.
        proper = WorkItem(run.controller.name, Key(key.cluster, namespace, key.name))
        run.runtime.store.queue.wake([proper], "fresh", cause="child")
        raise _NotOurs
    return obj


def _finished(run: Run, requeue: Requeue | None, exists: bool) -> Outcome:
    earlier = run.assignment
    # A read-only run waits for a write that will never happen.
    if requeue and run.writes and run.runtime.scope.read_only:
        requeue = Requeue(after=max(requeue.after, _READ_ONLY_REST))
    after = (run.controller.resync or None) if exists else None
    if requeue:
        after = min(requeue.after, after or requeue.after)
    run.doubts.forget_earlier_runs()
    run.memo.pop(failure_log.SLOT, None)
    memo = run.memo | _notes(run, None, suspect=bool(run.doubts))
    return Outcome(
        earlier.item,
        after=after,
        reset_timer=earlier.last_failure is not None or not exists,
        suspect=bool(run.doubts),
        orphan=not exists and not requeue,
        is_midway=bool(requeue and run.deletions.clean_up),
        forgiven=run.forgiven,
        unread=list(earlier.reads - run.reader.tracked),
        memo=None if memo == earlier.memo else memo,
    )


def _held(run: Run, requeue: Requeue | None = None) -> Outcome:
    """The run's other work is done, so it keeps its timers."""
    after = min(
        gate.RECHECK, run.controller.resync or gate.RECHECK, requeue.after if requeue else gate.RECHECK
    )
    return _unfinished(run, LastFailure("parked", run.deletions.reason, 0), after=after)


def _failed(run: Run, error: BaseException) -> Outcome:
    summary = run.secrets.redact(f"{type(error).__name__}: {error}", longest=4 * _LONGEST_ERROR)
    summary = summary[:_LONGEST_ERROR].removesuffix(": ")
    summary = summary.encode(errors="replace").decode()  # JSON cannot hold a lone surrogate
    terminal, failures = isinstance(error, TerminalError), _failures(run) + 1
    after = None if terminal else _retry_delay(run)
    details = {"failures": failures, "retry_in": after and round(after, 1)}
    if isinstance(error, FieldsDropped) and error.obj:
        schema_wait.begin(run, error)
        summary, after = summary + schema_wait.NOTICE, schema_wait.RECHECK
    last_failure = LastFailure("terminal" if terminal else "failing", summary, failures)
    traceback = failure_log.failed(run, error, summary, **details)
    failure_log.warn_owner(CachedBackend(run, run.key.cluster, run.declared_access), error, summary)
    return _unfinished(run, last_failure, after=after)._replace(traceback=traceback)


def _unfinished(run: Run, last_failure: LastFailure, *, after: float | None) -> Outcome:
    earlier, run.over = run.assignment, True
    memo = memo_so_far(run, last_failure, suspect=bool(run.doubts))
    return Outcome(
        earlier.item,
        after=after,
        reset_timer=last_failure.state != "parked",
        last_failure=last_failure,
        suspect=bool(run.doubts),
        forgiven=run.forgiven,
        unread=list(earlier.reads - run.reader.tracked),
        memo=None if memo == earlier.memo else memo,
    )


def _retry_delay(run: Run) -> float:
    """A long job may need many tries, and would otherwise wait minutes between the later ones."""
    earlier, failures = run.assignment, _failures(run) + 1
    noted, noted_earlier = (len(memo.keys() - _NO_PROGRESS) for memo in (run.memo.copy(), earlier.memo))
    got_further = len(run.reader.tracked) > len(earlier.reads) or noted > noted_earlier
    if run.wrote and got_further and time.monotonic() >= run.deadline:
        failures = min(failures, _FAILURES_WHILE_GAINING)
    return retry_delay(failures)


def _failures(run: Run) -> int:
    return run.assignment.last_failure.failures if run.assignment.last_failure else 0
