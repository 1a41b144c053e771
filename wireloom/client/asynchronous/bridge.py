"""Turning one run's blocking calls into awaitable ones."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AbstractContextManager, asynccontextmanager
from functools import partial
from typing import Any, TypeVar

from ...model.errors import UsageError
from ...store.reads import Parked
from .activity import Activity
from .helper_threads import HelperThreads

T = TypeVar("T")

_TIME_TO_BE_CANCELLED = 1.0


class Bridge:
    """To the operator's code, a call that parks the key looks like a cancellation."""

    def __init__(self, activity: Activity, helper_threads: HelperThreads) -> None:
        self._activity = activity
        self._helper_threads = helper_threads
        self._unawaited: dict[object, tuple[str, Coroutine[Any, Any, Any]]] = {}

    def call(self, name: str, function: Callable[[], T]) -> Coroutine[Any, Any, T]:
        async def awaited() -> T:
            self._unawaited.pop(awaited, None)
            return await self._call(function)

        awaited.__name__ = f"ctx.{name}"  # for the error of a timeout
        self._unawaited[awaited] = name, (coroutine := awaited())
        return coroutine

    @asynccontextmanager
    async def entered(self, manager: AbstractContextManager[T]) -> AsyncIterator[T]:
        value = await self._call(manager.__enter__)
        try:
            yield value
        except BaseException as error:
            if not await self._call(partial(manager.__exit__, type(error), error, error.__traceback__)):
                raise
        else:
            await self._call(partial(manager.__exit__, None, None, None))

    def close(self, cause: BaseException | None) -> None:
        """Raise if a call was never awaited, which would lose a write in silence. `cause` ended the run."""
        left, self._unawaited = self._unawaited.values(), {}
        forgotten = {
            one: name for name, one in left if inspect.getcoroutinestate(one) == inspect.CORO_CREATED
        }
        for coroutine in forgotten:
            coroutine.close()
        # Using a coroutine as its result gives one of these two. Any other error may have skipped the await.
        if forgotten and isinstance(cause, TypeError | AttributeError | None):
            name = next(iter(forgotten.values()))
            raise UsageError(f"ctx.{name} was called but not awaited: put await before it") from cause

    async def _call(self, function: Callable[[], T]) -> T:
        try:
            return await self._helper_threads.call(function, self._activity)
        except Parked:
            # The main task has been cancelled, and a task group takes a moment to pass that on.
            if (task := asyncio.current_task()) and not task.cancelling():
                await asyncio.sleep(_TIME_TO_BE_CANCELLED)
            raise asyncio.CancelledError from None
