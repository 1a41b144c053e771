"""The Celery task of a controller, and what Flower shows of it."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from billiard.einfo import ExceptionInfo
from billiard.pool import EX_RECYCLE
from celery.worker.request import Request

from ..api.controllers import ControllerSpec
from ..installation.process_health import ProcessHealth
from ..model.errors import WireloomError
from ..store.broker.celery_app import task_name
from ..store.workqueue.tickets import Outcome
from .batch import BatchRun
from .pool import Pool

_BACKSTOP = 10  # seconds past its timeout at which Celery kills a run that holds the GIL


class ReconcileFailed(Exception):
    """A key of the task failed. Its error has been logged, and its retry is in our queue."""


class _Stuck(SystemExit):
    """Ends a process of the pool, which is the only way to end its thread."""


class _Request(Request):  # type: ignore[misc]
    def on_failure(self, exc_info: Any, send_failed_event: bool = True, return_ok: bool = False) -> None:
        """Show why a process has ended itself, where Celery would report it lost."""
        stuck = getattr(exc_info.exception, "exc", exc_info.exception)
        if isinstance(stuck, _Stuck):
            try:
                raise ReconcileFailed(*stuck.args)
            except ReconcileFailed:
                exc_info, return_ok = ExceptionInfo(), True
        super().on_failure(exc_info, send_failed_event, return_ok)


def add_task(
    app: Any,
    pool: Pool,
    declared: ControllerSpec,
    health: ProcessHealth,
    *,
    worker: str,
    own_process: bool,
    threads: int,
) -> None:
    """With `own_process`, each task has a process to itself, and ends it to be rid of a stuck thread."""

    def run_ticket(task: Any, *_keys: str, **_of_later_releases: object) -> str:
        """The keys are there for people to read. The ticket, which has the task's id, says what to run."""
        runtime, run = pool.runtime, None
        controller = runtime.controller_registry.controllers[
            declared.name
        ]  # `declared` may be only its outline.
        try:
            if not (batch := runtime.claim(controller, task.request.id, worker)):
                return "nothing to do: the keys have gone to another task"
            run = BatchRun(runtime, controller, batch, health, threads=threads)
            run.run()
            failures = _failures(run.outcomes)
        except WireloomError as error:
            failures = f"the keys will run again: {error}"
        if run and run.is_stuck() and own_process:
            stuck = _Stuck(failures)
            stuck.code = EX_RECYCLE
            raise stuck
        if failures or not run:
            raise ReconcileFailed(failures)
        return _summary(run.outcomes)

    app.task(
        run_ticket,
        name=task_name(declared.name),
        bind=True,
        Request=_Request,
        shared=False,
        lazy=False,
        throws=(ReconcileFailed,),
        time_limit=declared.timeout + _BACKSTOP,
    )


def _failures(outcomes: Sequence[Outcome]) -> str:
    return "; ".join(
        f"{o.item.key}: {o.last_failure.error}"
        for o in outcomes
        if o.last_failure and o.last_failure.state != "parked"
    )


def _summary(outcomes: Sequence[Outcome]) -> str:
    ends = Counter(f"parked ({o.last_failure.error})" if o.last_failure else "reconciled" for o in outcomes)
    return ", ".join(f"{count} {end}" for end, count in ends.items()) or "handed back"
