"""The main process's calls to Redis for its pool. They have a thread of their own, since they can block."""

import queue
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

import structlog

from ..store import Store
from ..store.errors import Fenced, StoreUnavailable
from ..store.work_items import RUN_LEASE
from .process import Task

_RENEWAL_INTERVAL = 0.5
_RENEWAL_STEP = 500

log = structlog.get_logger()


class Leases:
    """Renews the leases of a worker's tasks, and gives back those of tasks whose process is gone."""

    def __init__(
        self, store: Store, worker: str, tasks: Callable[[], Sequence[Task]], on_lost: Callable[[Task], None]
    ) -> None:
        self._store = store
        self._worker = worker
        self._tasks = tasks
        self._on_lost = on_lost
        self._calls: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._renewal_due = 0.0

    def serve(self) -> None:
        """Until `close`, and all that was asked before it is done."""
        while True:
            # A lease that cannot be renewed or given back expires, and a scheduler then takes it back.
            with suppress(queue.Empty, StoreUnavailable, Fenced):
                if time.monotonic() >= self._renewal_due:
                    self._renewal_due = time.monotonic() + _RENEWAL_INTERVAL
                    self._renew(self._tasks())
                if not (call := self._calls.get(timeout=max(0, self._renewal_due - time.monotonic()))):
                    return
                call()

    def close(self) -> None:
        self._calls.put(None)

    def announce_waiting(self, task: Task) -> None:
        self._calls.put(lambda: self._renew([task]))

    def withdraw(self, task: Task) -> None:
        self._calls.put(lambda: self._store.queue.withdraw(task.ticket))

    def release(self, task: Task, error: str, *, blame: bool, isolate: int) -> None:
        """The task's process is gone, so its keys need not wait for their lease to end."""

        def release() -> None:
            if not task.clock.lease_end:  # Another worker may have claimed the ticket since.
                self._store.queue.withdraw(task.ticket)
                return
            if task.progress.stuck:
                self._store.tickets.settle(task.ticket, task.progress.stuck)
            for item in self._store.queue.expire(
                task.ticket, error=error, known_dead=True, blame=blame, isolate=isolate
            ):
                log.warning(
                    "a run lost its process", controller=item.controller, key=str(item.key), why=error
                )

        self._calls.put(release)

    def _renew(self, tasks: Sequence[Task]) -> None:
        for first in range(0, len(tasks), _RENEWAL_STEP):
            some, asked = tasks[first : first + _RENEWAL_STEP], time.monotonic()
            waiting = [task.ticket for task in some if task.progress.is_waiting]
            renewal = self._store.renewals.renew(
                self._worker, [task.ticket for task in some], waiting=waiting
            )
            for task in some:
                if task.ticket in renewal.renewed:
                    task.clock.lease_end = asked + RUN_LEASE
                elif task.ticket in renewal.gone:
                    task.is_gone = True
                    if task.is_running:  # A batch says that it has stopped before it settles its last key.
                        self._on_lost(task)
