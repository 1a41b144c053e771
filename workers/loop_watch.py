"""Noticing that async code blocks its process's event loop, and with it every other async key there."""

import logging
import sys
import traceback
from pathlib import Path

from ..client.asynchronous.event_loop import EventLoop, started_loop
from ..fingerprints.sources import is_installed
from ..logs import repeats

_BLOCKED = 1.0  # seconds


class LoopWatch:
    def __init__(self) -> None:
        self.is_blocked = False

    def look(self) -> bool:
        """Returns whether `is_blocked` has changed."""
        if not (loop := started_loop()) or self.is_blocked == (loop.lag() > _BLOCKED):
            return False
        self.is_blocked = not self.is_blocked
        if self.is_blocked:
            place = _place_of(loop)
            hint = "await the call, or pass it to asyncio.to_thread"
            repeats.log(place, logging.WARNING, "async code blocks the event loop", at=place, hint=hint)
        return True


def _place_of(loop: EventLoop) -> str:
    """The innermost line of the operator's own code, or else the innermost of all."""
    frames = list(traceback.walk_stack(sys._current_frames()[loop.thread.ident or 0]))
    own = (
        (frame, line)
        for frame, line in frames
        if frame.f_globals.get("__name__", "").partition(".")[0] not in {*sys.stdlib_module_names, "wireloom"}
        if not is_installed(Path(frame.f_code.co_filename))
    )
    frame, line = next(own, frames[0])
    return f"{frame.f_code.co_filename}:{line}"
