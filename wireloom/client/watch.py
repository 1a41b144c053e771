"""What `Client.watch` yields."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from ..model.errors import InvalidObject
from ..model.objects import Object, key_of
from ..model.typed.resources import KindLike, typed
from .backend import ClusterBackend
from .base import SetAside, checked

if TYPE_CHECKING:
    from ..kube.stream import Event
    from ..kube.watch import ListWatch

EventType: TypeAlias = Literal["ADDED", "MODIFIED", "DELETED", "SYNCED", "IDLE", "INVALID"]


def watch_pairs(
    backend: ClusterBackend, kind: KindLike, list_watch: "ListWatch", tick: float | None, set_aside: SetAside
) -> Iterator[tuple[EventType, Any]]:
    view = _View(backend, kind, set_aside)
    # A loop may take any pair without an object for a whole picture, so INVALID must not precede SYNCED.
    yield from (pair for pair in view.show(list_watch.take(None)) if pair[0] != "INVALID")
    yield "SYNCED", None
    last = time.monotonic()
    while not list_watch.stopped:
        patience = None if tick is None else max(0, last + tick - time.monotonic())
        for pair in view.show(list_watch.take(patience)):
            yield pair
            last = time.monotonic()
        if tick is not None and time.monotonic() >= last + tick:
            yield "IDLE", None
            last = time.monotonic()


class _View:
    """Turns watch events into `Client.watch`'s pairs, setting aside objects while they fail their model."""

    def __init__(self, backend: ClusterBackend, kind: KindLike, set_aside: SetAside) -> None:
        self._backend = backend
        self._kind = kind
        self._set_aside = set_aside
        self._last_valid: dict[str, Any] = {}  # by UID

    def show(self, events: "list[Event]") -> Iterator[tuple[EventType, Any]]:
        for event in events:
            yield from self._deletion(event.object) if event.type == "DELETED" else self._change(event.object)

    def _change(self, obj: Object) -> Iterator[tuple[EventType, Any]]:
        try:
            valid = checked(self._backend, self._kind, obj)
        except InvalidObject as error:
            if self._set_aside is None:
                raise
            self._set_aside[key_of(self._backend.name, obj)] = error
            yield "INVALID", None
            return
        self._take_back(obj)
        is_new = (uid := obj["metadata"].get("uid", "")) not in self._last_valid
        self._last_valid[uid] = valid
        yield "ADDED" if is_new else "MODIFIED", valid

    def _deletion(self, obj: Object) -> Iterator[tuple[EventType, Any]]:
        was_set_aside = self._take_back(obj)
        if (last := self._last_valid.pop(obj["metadata"].get("uid", ""), None)) is not None:
            with suppress(InvalidObject):
                last = typed(self._kind, obj)
            yield "DELETED", last
        elif was_set_aside:
            yield "INVALID", None

    def _take_back(self, obj: Object) -> bool:
        return bool(self._set_aside and self._set_aside.pop(key_of(self._backend.name, obj), None))
