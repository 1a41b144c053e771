"""Noticing that async code blocks its process's event loop, and with it every other async key there."""

import logging

from ..client.asynchronous.event_loop import started_loop
from ..logs import repeats


class LoopWatch:
    def __init__(self) -> None:
        self.is_blocked = False

    def look(self) -> bool:
        """Returns whether `is_blocked` has changed."""
        place = loop.blocked_at() if (loop := started_loop()) else ""
        was_blocked, self.is_blocked = self.is_blocked, bool(place)
        if place and not was_blocked:
            hint = "await the call, or pass it to asyncio.to_thread"
            repeats.log(place, logging.WARNING, "async code blocks the event loop", at=place, hint=hint)
        return was_blocked != self.is_blocked
