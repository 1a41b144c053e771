"""The threads on which handlers run. Each handler has its own, so one that hangs holds up no other."""

import asyncio
import ctypes
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")

WIDTH = 32
_TIME_TO_END = 1.0  # An overdue call is interrupted only after this, since its own timeouts may yet end it.


class Interrupted(BaseException):
    """Raised within a handler whose time has run out. `except Exception` does not catch it."""


class Lane:
    """Runs up to WIDTH calls at once. It is for one event loop."""

    def __init__(self) -> None:
        self._room = asyncio.Semaphore(WIDTH)
        self._overdue: set[_Call] = set()

    @property
    def is_clogged(self) -> bool:
        return len(self._overdue) >= WIDTH

    async def run(self, function: Callable[[], T], deadline: float) -> T:
        """Raises TimeoutError at the `deadline`. A call keeps its room until it has really ended."""
        loop = asyncio.get_running_loop()
        async with asyncio.timeout_at(deadline):
            await self._room.acquire()
        result: asyncio.Future[T] = loop.create_future()

        def tell(callback: Callable[[Any], None], argument: object) -> None:
            with suppress(RuntimeError):  # The server has stopped meanwhile.
                loop.call_soon_threadsafe(callback, argument)

        def work() -> None:
            try:
                with suppress(Interrupted):
                    tell(result.set_result, call.interruptibly(function))
            finally:
                tell(self._release, call)

        call = _Call()
        threading.Thread(target=work, name="handler", daemon=True).start()
        await asyncio.wait([result], timeout=deadline - loop.time())
        if result.done():
            return result.result()
        if not call.has_ended:
            self._overdue.add(call)
            loop.call_later(_TIME_TO_END, call.interrupt)
        raise TimeoutError

    def _release(self, call: "_Call") -> None:
        call.has_ended = True
        self._overdue.discard(call)
        self._room.release()


class _Call:
    """A loop that never ends would take its share of the interpreter from every other request, for good."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._thread = 0
        self.has_ended = False

    def interruptibly(self, function: Callable[[], T]) -> T:
        self._thread = threading.get_ident()
        try:
            return function()
        finally:
            with self._lock:
                self._thread = 0

    def interrupt(self) -> None:
        """It takes effect at the thread's next line of Python, and so not within a blocking call."""
        with self._lock:
            if self._thread:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(self._thread), ctypes.py_object(Interrupted)
                )
