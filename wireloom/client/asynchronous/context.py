"""What an async reconciler is given to read and write with."""

import time
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any, TypeVar

from ..context import TURNS_TRIED, Context
from .calls import ClusterCalls, ContextCalls

T = TypeVar("T")


class AsyncCluster(ClusterCalls):
    """A `Cluster` whose calls are awaited."""


class AsyncContext(ContextCalls, AsyncCluster):
    """A `Context` whose calls are awaited, and may be gathered. Those that give a block take `async with`."""

    def cluster(self, name: str) -> AsyncCluster:
        return AsyncCluster(self._blocking.cluster(name), self._bridge)

    @property
    def home(self) -> AsyncCluster:
        return AsyncCluster(self._blocking.home, self._bridge)

    def throttle(self, name: str, *, per_second: float) -> Coroutine[Any, Any, None]:
        """As `Context.throttle`. Whether it is in time for its turn shows only back on the event loop."""

        async def await_turn() -> None:
            for _ in range(TURNS_TRIED):
                usable_until = await self._bridge.on_thread(
                    partial(self._blocking._await_turn, name, per_second)
                )
                if usable_until > time.monotonic():
                    break

        return self._bridge.to_be_awaited("throttle", await_turn)

    def run_sync(self, function: Callable[[Context], T]) -> Coroutine[Any, Any, T]:
        """Call blocking code on a thread, with this run's plain `Context`."""
        return self._bridge.call("run_sync", partial(function, self._blocking))
