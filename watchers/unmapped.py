"""Waking the keys of a revision whose `watches=` function some watcher lacks.

That watcher cannot tell which keys a change concerns, so it only counts the change. The watcher that has the
home cluster then queues all keys that the revision serves.
"""

import asyncio
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress

from ..api.cache_plan import CachePlan
from ..api.cache_specs import cache_ids
from ..api.controllers import ControllerSpec
from ..reconcile.reconciler import singleton_key
from ..store import Store
from ..store.cache.unmapped_changes import Unmapped
from ..store.errors import StoreUnavailable
from ..store.work_items import WorkItem
from .context import WatcherContext

INTERVAL = 1.0
_KEYS_PER_SECOND = 200  # of one controller, on average, however busy the watched kind is


class UnmappedWaker:
    """Changes that arrive during a round, or in the rest after it, merge into one more."""

    def __init__(self, context: WatcherContext, plan: Callable[[], CachePlan]) -> None:
        self._context = context
        self._plan = plan
        self._rests: dict[str, float] = {}  # until when, by controller and revision

    async def run(self) -> None:
        while True:
            await asyncio.sleep(INTERVAL)
            if (plan := self._plan()) is not self._context.controller_registry:
                with suppress(StoreUnavailable):
                    await self._context.in_store(self._wake_due, plan)

    def _wake_due(self, plan: CachePlan) -> None:
        self._rests = {whose: end for whose, end in self._rests.items() if end > time.monotonic()}
        for unmapped in self._context.store.unmapped.pending():
            if (whose := f"{unmapped.controller} {unmapped.revision}") not in self._rests:
                woken = self._wake(unmapped, plan)
                self._rests[whose] = time.monotonic() + woken / _KEYS_PER_SECOND

    def _wake(self, unmapped: Unmapped, plan: CachePlan) -> int:
        store, (name, revision, _) = self._context.store, unmapped
        clusters = set(store.registry.members())
        if (routes := store.routing.read()) and not routes.is_open:
            clusters = {one for one in clusters if routes.revision_for(name, one) == revision}
        controllers = [one for one in plan.demand.controllers if (one.name, one.revision) == (name, revision)]
        if clusters and not controllers:  # Another watcher has heard of the revision first.
            return 0
        work_items = {item for one in controllers for item in known_items(store, one, clusters)}
        store.queue.wake(work_items, "backlog", cause="revision")
        store.unmapped.settle(unmapped)
        return len(work_items)


def known_items(store: Store, controller: ControllerSpec, clusters: Collection[str]) -> Iterator[str]:
    """Those that a controller has in some clusters, as text. A key whose object is gone is not among them."""
    name = controller.name
    if controller.singleton:
        yield from (str(WorkItem(name, singleton_key(name, cluster))) for cluster in clusters)
    elif controller.kind:
        for cache in cache_ids(controller.kind).values():
            for cluster in clusters:
                yield from store.caches.routed_items(cluster, cache, name)
    else:
        placed = store.placements.items_of(name)
        yield from (item for item in placed if WorkItem.parse(item).key.cluster in clusters)
