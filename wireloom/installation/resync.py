"""Finding all keys of a controller, so that a new revision can run them."""

from collections.abc import Collection, Iterator, Sequence

from ..reconcile.reconciler import singleton_key
from ..store import Store
from ..store.membership.heartbeats import ControllerInfo
from ..store.membership.registry import Member
from ..store.work_items import WorkItem


def work_items_of(
    store: Store, controller: str, infos: Sequence[ControllerInfo], members: Collection[Member]
) -> Iterator[str]:
    """As text, and some more than once. A `watches=` function may add keys of other clusters."""
    caches = {cache for info in infos for cache in info.caches}
    for member in members:
        for cache in caches:
            yield from store.caches.routed_items(member.name, cache, controller)
        if any(one.singleton == "cluster" or (one.singleton and member.is_home) for one in infos):
            yield str(WorkItem(controller, singleton_key(controller, member.name)))
    yield from store.placements.items_of(controller)
