"""What `Client.watch` yields."""

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from ..model.resources import KindLike
from .calls import checked_or_none
from .sites import Site

if TYPE_CHECKING:
    from ..kube.following import Following
    from ..kube.stream import Event

Happening: TypeAlias = Literal["ADDED", "MODIFIED", "DELETED", "SYNCED", "IDLE"]


def happenings(
    site: Site, kind: KindLike, following: "Following", tick: float | None
) -> Iterator[tuple[Happening, Any]]:
    view = _View(site, kind)
    yield from view.show(following.take(None))
    yield "SYNCED", None
    last = time.monotonic()
    while not following.stopped:
        patience = None if tick is None else max(0, last + tick - time.monotonic())
        for happening in view.show(following.take(patience)):
            yield happening
            last = time.monotonic()
        if tick is not None and time.monotonic() >= last + tick:
            yield "IDLE", None
            last = time.monotonic()


class _View:
    """Leaves out versions that fail the model, and still tells one whole story of each object."""

    def __init__(self, site: Site, kind: KindLike) -> None:
        self._site = site
        self._kind = kind
        self._last_valid: dict[str, Any] = {}  # by UID

    def show(self, events: "list[Event]") -> Iterator[tuple[Happening, Any]]:
        for event in events:
            uid = event.object["metadata"].get("uid", "")
            valid = checked_or_none(self._site, self._kind, event.object)
            if event.type == "DELETED":
                if (last := self._last_valid.pop(uid, None)) is not None:
                    yield "DELETED", last if valid is None else valid
            elif valid is not None:
                is_new = uid not in self._last_valid
                self._last_valid[uid] = valid
                yield "ADDED" if is_new else "MODIFIED", valid
