"""What all of a watcher's clusters and reflectors share."""

import asyncio
import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import ParamSpec, TypeVar

from ..api.controller_registry import ControllerRegistry
from ..fleet.connections import Connections
from ..settings import Settings
from ..store import Store
from .connect_limiter import ConnectLimiter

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

    async def in_store(self, call: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._store_threads, functools.partial(call, *args, **kwargs))
