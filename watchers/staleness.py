"""Noticing that a server now shows its objects differently, though no version has changed.

It does so after an upgrade of Kubernetes, or a change to a CRD's defaults, fields or conversion.
"""

import asyncio
import math
import time
from collections import deque
from contextlib import suppress

from ..kube.stream import Event, StreamClient
from ..model.errors import WireloomError
from ..model.kinds import Kind
from ..model.versions import is_older

_OVERLAP = 3.0  # A server ends the watches of a changed CRD after one second.


def may_be_custom(kind: Kind) -> bool:
    return "." in kind.group  # Every CRD's group has a dot.


class ServerRelease:
    """One cluster's release of Kubernetes, which is asked for once for all of its reflectors."""

    def __init__(self, client: StreamClient) -> None:
        self._client = client
        self._lock = asyncio.Lock()
        self._release = ""
        self._asked = -math.inf

    async def get(self, *, max_age: float) -> str:
        """Empty if the server has never said, which must not keep its caches from syncing."""
        async with self._lock:
            if time.monotonic() - self._asked > max_age:
                with suppress(WireloomError):
                    about = await self._client.version()
                    parts = ("gitVersion", "emulationMajor", "emulationMinor")
                    self._release = " ".join(str(about[part]) for part in parts if about.get(part))
                self._asked = time.monotonic()
            return self._release


class Replay:
    """Has each watch of a custom kind begin a few seconds before the last one ended.

    When a CRD changes, a server begins the kind's history afresh, and answers a watch from before then with
    410 Gone, which has the cache listed again. But the old watch lasts a moment longer, and a version from
    that moment would be accepted. Unlike reading the CRD, this needs no permission.
    """

    def __init__(self, resource_version: str, start: str = "") -> None:
        self.resource_version = resource_version
        # Where the next watch begins.
        self.start = start if is_older(start, resource_version) else resource_version
        self._recent: deque[tuple[float, str]] = deque()  # When the version moved, and from what.

    def unseen(self, events: list[Event]) -> list[Event]:
        return [event for event in events if not self._has_seen(event)]

    def _has_seen(self, event: Event) -> bool:
        version = event.object["metadata"]["resourceVersion"]
        return is_older(version, self.resource_version) or (
            version == self.resource_version and event.type != "BOOKMARK"
        )

    def advance(self, resource_version: str) -> None:
        """The watch has been sound until now, and has come this far."""
        now = time.monotonic()
        if is_older(self.resource_version, resource_version):
            self._recent.append((now, self.resource_version))
        while self._recent and self._recent[0][0] < now - _OVERLAP:
            self._recent.popleft()
        self.resource_version, self.start = (
            resource_version,
            self._recent[0][1] if self._recent else resource_version,
        )
