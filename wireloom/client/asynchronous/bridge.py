"""Turning one run's blocking calls into awaitable ones."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, Generic, NoReturn, TypeVar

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
        return self.to_be_awaited(name, partial(self.on_thread, function))

    def to_be_awaited(self, name: str, function: Callable[[], Awaitable[T]]) -> Coroutine[Any, Any, T]:
        async def awaited() -> T:
            self._unawaited.pop(awaited, None)
            return await function()

        self._unawaited[awaited] = name, (coroutine := awaited())
        return coroutine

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

    async def on_thread(self, function: Callable[[], T]) -> T:
        try:
            return await self._helper_threads.call(function, self._activity)
        except Parked:
            # The main task has been cancelled, and a task group takes a moment to pass that on.
            if (task := asyncio.current_task()) and not task.cancelling():
                await asyncio.sleep(_TIME_TO_BE_CANCELLED)
            raise asyncio.CancelledError from None


class AsyncBlock(Generic[T]):
    """The context manager of a blocking call, for `async with`."""

    def __init__(self, bridge: Bridge, name: str, manager: AbstractContextManager[T]) -> None:
        self._bridge = bridge
        self._name = name
        self._manager = manager

    async def __aenter__(self) -> T:
        return await self._bridge.on_thread(self._manager.__enter__)

    async def __aexit__(self, *error: Any) -> bool | None:
        return await self._bridge.on_thread(partial(self._manager.__exit__, *error))

    def __enter__(self, *_: object) -> NoReturn:
        raise UsageError(f"in async code, write `async with ctx.{self._name}(...)`")

    __exit__ = __enter__
