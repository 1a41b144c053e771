"""Our pool as Celery's worker expects one, so that Flower shows each task and its result."""

import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from celery.concurrency.base import BasePool
from celery.worker.request import Request

from ..store.broker.run_results import event_fields
from ..store.broker.tasks import controller_of, task_name
from .messages import Done
from .pool import Pool


class _Request(Request):  # type: ignore[misc]
    """Celery has one result for a task. This puts each key's result into the task's last event."""

    def send_event(self, type: str, **fields: Any) -> None:
        if isinstance(done := fields.get("result"), Done):
            fields |= event_fields({**dict.fromkeys(self.args, done.rest), **done.results})
            type = "task-failed" if fields["exception"] else type
        super().send_event(type, **fields)


def add_task(app: Any, controller: str) -> None:
    def run_ticket(*_keys: str, **_of_later_releases: object) -> None:
        """The keys are there for people to read. The pool runs the ticket, which is the task's id."""

    app.task(run_ticket, name=task_name(controller), shared=False, lazy=False, Request=_Request)


def pool_class(pool: Pool) -> type:
    class TaskPool(BasePool):  # type: ignore[misc]
        """Passes tasks to the pool, and their results to Celery on the thread of its event loop."""

        body_can_be_buffer = True
        signal_safe = False

        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **kwargs)
            self._results: deque[Callable[[], None]] = deque()
            self._hub: Any = None
            pool.on_room = self._wake

        def register_with_event_loop(self, hub: Any) -> None:
            self._hub = hub

        def _wake(self) -> None:
            if self._hub:
                self._hub.call_soon(self.maintain_pool)

        def maintain_pool(self) -> None:
            while self._results:
                self._results.popleft()()

        def on_start(self) -> None:
            pool.start()

        def on_stop(self) -> None:
            pool.stop()
            self.maintain_pool()

        on_terminate = on_stop

        def on_apply(
            self, _target: Any, args: Any, _kwargs: Any, *, callback: Any, accept_callback: Any, **_: Any
        ) -> None:
            (name, ticket, request, *_rest), began = args, time.monotonic()
            cluster = (request.get("argsrepr") or "").partition("/")[0]  # That has the batch's keys.

            def on_done(done: Done) -> None:
                # Celery is told of no failure, since our queue has the retries.
                self._results.append(partial(callback, (False, done, time.monotonic() - began)))
                self._wake()

            accept_callback(pool.submit(ticket, controller_of(name), cluster, on_done), began)

        def terminate_job(self, pid: int, _signal: int | None = None) -> None:
            pool.kill(pid)

        def _get_info(self) -> dict[str, Any]:
            return {**super()._get_info(), "processes": pool.pids}

    return TaskPool
