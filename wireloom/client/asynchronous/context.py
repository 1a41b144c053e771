"""What an async reconciler is given to read and write with."""

from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any, TypeVar

from ..context import Context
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

    def run_sync(self, function: Callable[[Context], T]) -> Coroutine[Any, Any, T]:
        """Call blocking code on a thread, with this run's plain `Context`."""
        return self._bridge.call("run_sync", partial(function, self._blocking))
