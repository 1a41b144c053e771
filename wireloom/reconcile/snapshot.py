"""A batch's own corner of the caches, which spares its keys nearly every trip to Redis.

It holds the objects that came with the claim, and the replies that are still to be written through.
Those are sent before any key is settled, and before anything that they could change is read from Redis.
"""

import threading
import time
from collections.abc import Collection, Sequence

from ..store.cache.caches import Caches
from ..store.cache.writer import Change
from ..store.reads import object_topic
from ..store.work_items import WorkItem

# Reads are tracked, so an old object loses no change. These lifetimes only save a key a wasted run.
_LIFETIME = 0.15  # Objects are used for this long after Redis last said which keys have been woken.
_UNCONFIRMED_LIFETIME = 0.02


class Snapshot:
    """Prefetched objects by topic, and the write-throughs that are still to be sent."""

    def __init__(self, caches: Caches, bodies: dict[str, bytes | None], *, confirmable: bool) -> None:
        """It is `confirmable` if every change to its objects wakes the keys that they were fetched for."""
        self._caches = caches
        self._bodies = bodies
        self._confirmable = confirmable
        self._expiry = time.monotonic() + (_LIFETIME if confirmable else _UNCONFIRMED_LIFETIME)
        self._woken: Collection[WorkItem] = ()
        self._lock = threading.Lock()
        self._unsent: dict[str, list[Change]] = {}  # by cluster

    def bodies_for(self, item: WorkItem) -> dict[str, bytes | None]:
        """The prefetched bodies by topic, or none once they are too old for this work item."""
        return self._bodies if time.monotonic() < self._expiry and item not in self._woken else {}

    def confirm(self, woken: Collection[WorkItem], *, as_of: float) -> None:
        self._woken = woken
        if self._confirmable:
            self._expiry = as_of + _LIFETIME

    def learn(self, cluster: str, changes: Sequence[Change]) -> None:
        with self._lock:
            self._unsent.setdefault(cluster, []).extend(changes)
        for change in changes:
            self._bodies.pop(object_topic(change.cache, cluster, change.name), None)

    @property
    def has_unsent(self) -> bool:
        return bool(self._unsent)

    def write_through(self, *, if_it_concerns: str | None = None, name: str = "") -> None:
        """`name` narrows the cache that it must concern to one object. What fails stays to be sent."""
        with self._lock:
            for cluster, changes in list(self._unsent.items()):
                in_cache = (change.name for change in changes if change.cache == if_it_concerns)
                if if_it_concerns is None or any(one.endswith(name) for one in in_cache):
                    self._caches.write_through(cluster, changes)
                    del self._unsent[cluster]
