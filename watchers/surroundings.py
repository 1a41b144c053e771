"""What all of a watcher's clusters and feeds share."""

import asyncio
import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import ParamSpec, TypeVar

from ..api.catalog import Catalog
from ..fleet.connections import Connections
from ..settings import Settings
from ..store import Store
from .pacing import Pacer, Turnstile

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Surroundings:
    settings: Settings
    store: Store
    catalog: Catalog
    connections: Connections
    # Feeds that are connecting. Thousands at once would all time out, and then all try again.
    starts: Turnstile = field(default_factory=lambda: Turnstile(48, patience=1))
    # Pages that are decoded and not yet stored. They take far more memory than their text.
    page_turns: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(2))
    # Asking again for kinds that clusters do not serve, which in a large fleet are many.
    polls: Pacer = field(default_factory=lambda: Pacer(rate=10, burst=500))
    # Apart from asyncio's own threads, which can all be waiting for clusters or credential plugins.
    _store_threads: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(4, "store"))

    async def in_store(self, call: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._store_threads, functools.partial(call, *args, **kwargs))
