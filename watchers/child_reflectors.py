"""Watching the children of `Kind.ANY`, whose kinds only a cluster's inventories tell."""

import asyncio
from collections.abc import Callable, Collection

from ..api.cache_specs import CacheSpec
from ..api.child_caches import ChildCaches, is_child_cache
from ..store.cache.cluster_locks import ClusterLock
from ..store.errors import Fenced, StoreUnavailable
from .context import WatcherContext
from .reflector import Reflector

_REST = 0.1  # Each look reads all inventories, so a burst of changes must not have one each.
_RETRY = 1.0


class ChildReflectors:
    """Keeps one reflector running for each kind that an inventory names, and drops the other caches."""

    def __init__(
        self,
        context: WatcherContext,
        lock: ClusterLock,
        child_caches: ChildCaches,
        reflector_of: Callable[[CacheSpec], Reflector],
    ) -> None:
        self._context = context
        self._lock = lock
        self._child_caches = child_caches
        self._reflector_of = reflector_of
        self._tasks: dict[str, asyncio.Task[None]] = {}  # by cache
        self._news = asyncio.Event()

    def poke(self) -> None:
        """The cache of inventories has changed."""
        self._news.set()

    async def run(self) -> None:
        try:
            while True:
                await self._news.wait()
                self._news.clear()
                try:
                    await self._follow_inventories()
                except (Fenced, StoreUnavailable):
                    self._news.set()
                    await asyncio.sleep(_RETRY)
                await asyncio.sleep(_REST)
        finally:
            await self._stop(list(self._tasks))

    async def _follow_inventories(self) -> None:
        if (wanted := await self._context.in_store(self._wanted)) is None:
            return
        await self._stop(self._tasks.keys() - wanted.keys())
        for id in wanted.keys() - self._tasks.keys():
            self._tasks[id] = asyncio.create_task(self._reflector_of(wanted[id]).run())
        await self._context.in_store(self._drop_all_but, wanted)

    def _wanted(self) -> dict[str, CacheSpec] | None:
        """None until all inventories are known."""
        caches, cluster, id = (
            self._context.store.caches,
            self._lock.cluster,
            self._child_caches.inventories.id,
        )
        if not any(state.cache == id and state.status == "synced" for state in caches.states(cluster)):
            return None
        return self._child_caches.named_by(caches.objects(cluster, id))

    def _drop_all_but(self, wanted: Collection[str]) -> None:
        caches, cluster = self._context.store.caches, self._lock.cluster
        for id in filter(is_child_cache, caches.ids(cluster)):
            if id not in wanted:
                caches.drop(self._lock, cluster, id)

    async def _stop(self, ids: Collection[str]) -> None:
        tasks = [self._tasks.pop(id) for id in ids]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
