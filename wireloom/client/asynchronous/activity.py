"""All that one async run has started: its tasks, its work on other threads, and its subprocesses."""

import asyncio
import contextvars
import threading
from collections.abc import Callable, Coroutine
from concurrent import futures
from typing import Any, ClassVar, TypeVar

from ...store.reads import Parked
from . import places

T = TypeVar("T")


class Activity:
    """One call of an async reconciler. Only `cancel` and `waiting_places` are for other threads."""

    live: ClassVar[set["Activity"]] = set()
    _of_tasks: ClassVar[dict[asyncio.Task[Any], "Activity"]] = {}

    def __init__(self, loop: asyncio.AbstractEventLoop, package: str) -> None:
        self.package = package  # the top-level one of the operator's function
        self.threads: set[threading.Thread] = set()  # those that work for it at this moment
        self.subprocesses: list[asyncio.SubprocessTransport] = []
        self._loop = loop
        self._main: asyncio.Task[Any] | None = None
        self._tasks: set[asyncio.Task[Any]] = set()
        self._failed: list[asyncio.Task[Any]] = []  # Nothing had looked at their errors when they ended.
        self._jobs: set[futures.Future[Any]] = set()
        self._errors: list[BaseException] = []  # The first ends the run, whatever the operator catches.

    @classmethod
    def current(cls) -> "Activity | None":
        task = asyncio.current_task()
        return cls._of_tasks.get(task) if task else None

    async def run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Returns once all has ended. The first error that nothing has caught cancels the other tasks."""
        self.live.add(self)
        try:
            main = self._main = self._loop.create_task(coroutine)
            self.adopt(main)
            await asyncio.wait([main])
            self._judge(main)
            for task in filter(_has_unseen_error, self._failed):  # as after `asyncio.wait`
                self._judge(task)
            while self._tasks:
                for task in self._tasks if self._errors else ():
                    if not task.cancelling():  # A second cancellation would interrupt its `finally`.
                        task.cancel()
                ended, _ = await asyncio.wait(self._tasks, return_when=asyncio.FIRST_COMPLETED)
                for task in ended:
                    if not task.cancelled():
                        self._judge(task)
            for job in list(self._jobs):
                await finished(job)
        finally:
            self.live.remove(self)
        if self._errors:
            raise self._errors[0]
        result: T = main.result()
        return result

    def adopt(self, task: asyncio.Task[Any]) -> None:
        self._tasks.add(task)
        self._of_tasks[task] = self
        task.add_done_callback(self._forget)

    def submit(self, executor: futures.Executor, function: Callable[..., T], *args: Any) -> futures.Future[T]:
        """A job cannot be cancelled once it runs, so the run waits for it."""
        if isinstance(executor, futures.ThreadPoolExecutor):
            job = executor.submit(self._on_thread, contextvars.copy_context().run, function, *args)
        else:
            job = executor.submit(function, *args)
        self._jobs.add(job)
        job.add_done_callback(self._jobs.discard)
        return job

    def cancel(self, reason: BaseException) -> None:
        def cancel() -> None:
            is_overdue = bool(self._errors) or not self._main or self._main.done()
            self._errors.append(reason)
            for task in self._tasks:  # Those that the main task awaits get their cancellation from it.
                if is_overdue or task is self._main:
                    task.cancel()

        self._loop.call_soon_threadsafe(cancel)

    def fail(self, reason: BaseException) -> None:
        """End the run at its next `await`, from the event loop's thread."""
        if self._main and not self._errors:
            self._errors.append(reason)
            self._main.cancel()

    def waiting_places(self) -> list[str]:
        found = (places.of_coroutine(task.get_coro(), self.package) for task in list(self._tasks))
        return sorted(set(filter(None, found)))

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._tasks.remove(task)
        del self._of_tasks[task]
        if _has_unseen_error(task):
            self._failed.append(task)

    def _judge(self, task: asyncio.Task[Any]) -> None:
        try:
            task.result()
        except BaseException as error:
            self._errors.append(_sole(error))

    def _on_thread(self, function: Callable[..., T], *args: Any) -> T:
        self.threads.add(thread := threading.current_thread())
        try:
            return function(*args)
        except Parked as parked:  # As a mere exception, `gather` could make it a result.
            self._loop.call_soon_threadsafe(self.fail, parked)
            raise
        finally:
            self.threads.remove(thread)


async def finished(job: futures.Future[Any], timeout: float | None = None) -> None:
    """Wait for a job of another thread. Its result and its error stay with it."""
    loop, done = asyncio.get_running_loop(), asyncio.Event()
    job.add_done_callback(lambda _: loop.call_soon_threadsafe(done.set))
    timer = timeout and loop.call_later(timeout, done.set)
    await done.wait()
    if timer:
        timer.cancel()


def _has_unseen_error(task: asyncio.Task[Any]) -> bool:
    """asyncio keeps this flag for its own warning. Any public way to ask counts as seeing the error."""
    return getattr(task, "_log_traceback", False)


def _sole(error: BaseException) -> BaseException:
    """A task group wraps even a single error, which would hide that it is terminal, and its message."""
    while isinstance(error, BaseExceptionGroup) and len({type(one) for one in error.exceptions}) == 1:
        error = error.exceptions[0]
    return error
