"""The bodies of sensitive objects, which are kept in a worker's memory and never in Redis."""

import threading
import time
import weakref
from collections import OrderedDict
from contextlib import suppress
from typing import NamedTuple

from ..model.kinds import Kind, type_name
from ..model.objects import Object, version_of
from ..store.cache.caches import Caches
from ..store.errors import StoreUnavailable

_CAPACITY = 256 * 1024 * 1024
_OVERHEAD = 400  # bytes that an entry needs beside its body
_IDLE_LIFETIME = 600.0  # No process is told of a deletion, so this is what ends a deleted object's body.
_SWEEP_INTERVAL = 10.0


class Listing(NamedTuple):
    """One kind in one cluster, since it was last listed. A new schema changes bodies and no version."""

    cluster: str
    kind: str
    listed: str


class _Entry(NamedTuple):
    version: str
    body: bytes
    used_at: float


class SensitiveBodies:
    """The sensitive objects that were last used, each good for one version.

    While it holds any, a thread drops those that are idle, and those of a cluster that has been removed.
    """

    def __init__(self, caches: Caches) -> None:
        self._caches = caches
        self._lock = threading.Lock()
        self._entries: OrderedDict[tuple[Listing, str], _Entry] = OrderedDict()  # by UID, least recent first
        self._listings: set[Listing] = set()
        self._is_swept = False
        self.size = 0  # in bytes

    def listing(self, cluster: str, kind: Kind) -> Listing:
        return Listing(cluster, type_name(kind), self._caches.last_listed(cluster, type_name(kind)))

    def get(self, listing: Listing, stub: Object) -> bytes | None:
        """The whole of an object whose metadata is known."""
        with self._lock:
            entry = self._entries.get(place := (listing, stub["metadata"].get("uid", "")))
            if not entry or entry.version != version_of(stub):
                return None
            self._entries[place] = _Entry(entry.version, entry.body, time.monotonic())
            self._entries.move_to_end(place)
            return entry.body

    def put(self, listing: Listing, obj: Object, body: bytes | None) -> None:
        """An object with no `body` has been deleted."""
        with self._lock:
            self._drop(place := (listing, obj["metadata"].get("uid", "")))
            if body is None:
                return
            self._entries[place] = _Entry(version_of(obj), body, time.monotonic())
            self._listings.add(listing)
            self.size += len(body) + _OVERHEAD
            while self.size > _CAPACITY:
                self._drop(next(iter(self._entries)))
            if not self._is_swept:
                self._is_swept = True
                threading.Thread(target=_keep_sweeping, args=[weakref.ref(self)], daemon=True).start()

    def sweep(self) -> bool:
        """Whether anything is left to sweep later."""
        ended: set[Listing] = set()
        with suppress(StoreUnavailable):
            ended = set(filter(self._has_ended, self._listings.copy()))
        with self._lock:
            for place in [place for place in self._entries if place[0] in ended] if ended else ():
                self._drop(place)
            self._listings -= ended
            oldest = time.monotonic() - _IDLE_LIFETIME
            while self._entries and next(iter(self._entries.values())).used_at < oldest:
                self._drop(next(iter(self._entries)))
            if not self._entries:
                self._listings.clear()
                self._is_swept = False
            return self._is_swept

    def _has_ended(self, listing: Listing) -> bool:
        """A cluster's caches go when it is removed. Not every cache has a record of its last list."""
        listed = self._caches.last_listed(listing.cluster, listing.kind)
        return listed != listing.listed or not (listed or self._caches.ids(listing.cluster))

    def _drop(self, place: tuple[Listing, str]) -> None:
        if entry := self._entries.pop(place, None):
            self.size -= len(entry.body) + _OVERHEAD


def _keep_sweeping(reference: "weakref.ref[SensitiveBodies]") -> None:
    """The reference is weak, so that the thread ends with an engine that is no longer used."""
    while True:
        time.sleep(_SWEEP_INTERVAL)
        if not ((bodies := reference()) and bodies.sweep()):
            return
        del bodies
