"""Running a coroutine for blocking code, whether or not the caller's thread has an event loop."""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from typing import Any, Generic, Self, TypeVar

T = TypeVar("T")


class Background(Generic[T]):
    """A coroutine that starts at once, on a thread of its own. Leaving a `with` block stops it."""

    def __init__(self, work: Coroutine[Any, Any, T]) -> None:
        self.outcome: Future[T] = Future()
        self._loop = asyncio.new_event_loop()
        self._task = self._loop.create_task(work)
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name="wireloom-stream", daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def wait_for(self, milestone: Future[Any]) -> None:
        """Until the work has set `milestone`. If it fails first, that is raised."""
        wait([milestone, self.outcome], return_when=FIRST_COMPLETED)
        if not milestone.done():
            self.outcome.result()

    def stop(self) -> None:
        """Cancel it, unless it has ended, and wait for it to clean up."""
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._cancel)
        if threading.current_thread() is not self._thread:  # A finalizer may run on that thread.
            self._thread.join(
                5
            )  # with a timeout, since daemon threads no longer run at the interpreter's exit

    def _cancel(self) -> None:
        if not self._stopping:  # a second time would cut its cleaning up short
            self._stopping = True
            self._task.cancel()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop):
            try:
                self.outcome.set_result(self._loop.run_until_complete(self._task))
            except asyncio.CancelledError:
                self.outcome.cancel()
            except Exception as error:
                self.outcome.set_exception(error)
