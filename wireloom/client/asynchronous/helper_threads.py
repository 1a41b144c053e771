"""The threads on which async runs make their blocking calls to Redis and the API servers."""

import asyncio
from collections.abc import Callable
from concurrent import futures
from typing import TypeVar

from .activity import Activity, finished

T = TypeVar("T")

_AT_ONCE = 8  # More would only compete for the GIL, and for the API server.
_SLOW_CALL = 0.1  # A call that has taken this long no longer counts, so that it holds up no other.

_pool = futures.ThreadPoolExecutor(4096, thread_name_prefix="helper")  # It starts one only if none is idle.


class HelperThreads:
    """One batch's share of them."""

    def __init__(self) -> None:
        self._turns = asyncio.Semaphore(_AT_ONCE)

    async def call(self, function: Callable[[], T], activity: Activity | None = None) -> T:
        """A call that has begun goes on if its caller is cancelled, and `activity` then waits for it."""
        async with self._turns:
            job = activity.submit(_pool, function) if activity else _pool.submit(function)
            await finished(job, timeout=_SLOW_CALL)
        if not job.done():
            await finished(job)
        return job.result()
