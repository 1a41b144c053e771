"""What all of a watcher's clusters and reflectors share."""

import asyncio
import functools
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import ParamSpec, TypeVar

from ..api.controller_registry import ControllerRegistry
from ..fleet.connections import Connections
from ..settings import Settings
from ..store import Store
from .connect_limiter import ConnectLimiter
from .pacing import TimeShare

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class WatcherContext:
    settings: Settings
    store: Store
    controller_registry: ControllerRegistry
    connections: Connections
    connect_limiter: ConnectLimiter = field(default_factory=ConnectLimiter)
    # Apart from asyncio's own threads, which can all be waiting for clusters or credential plugins.
    _store_threads: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(4, "store"))
    _waiting_on_loop: TimeShare = field(default_factory=lambda: TimeShare(0.25, burst=0.05, longest=15))

    async def in_store(self, call: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._store_threads, functools.partial(call, *args, **kwargs))

    async def briefly_in_store(self, call: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """For a small call that runs no operator's code. Handing it to a thread would cost more than it does.

        So the event loop waits for Redis itself, unless that takes much of its time, as with a distant Redis.
        """
        if self._waiting_on_loop.is_used_up(began := time.monotonic()):
            return await self.in_store(call, *args, **kwargs)
        try:
            return call(*args, **kwargs)
        finally:
            self._waiting_on_loop.spend(began, time.monotonic())
