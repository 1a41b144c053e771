"""Naming the line of the operator's own code at which async code waits or blocks."""

import sys
import threading
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from typing import Any

from ...fingerprints.sources import is_installed


def of_coroutine(coroutine: Any, package: str) -> str:
    """Empty if none of what it awaits is the operator's, whose top-level package is `package`."""
    own = [frame for frame in _awaiting_frames(coroutine) if _is_own(frame, package)]
    return of_frame(own[-1]) if own else ""


def of_thread(thread: threading.Thread) -> str:
    """With no line of an operator's on its stack, it gives the innermost of all."""
    frames = [frame for frame, _ in traceback.walk_stack(sys._current_frames()[thread.ident or 0])]
    return of_frame(next((frame for frame in frames if _is_own(frame)), frames[0]))


def is_operators(frame: FrameType, package: str) -> bool:
    """False for an installed library, unless that is `package`, the operator's own top-level package."""
    return top_package(frame) == package or not is_installed(Path(frame.f_code.co_filename))


def top_package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", "")).partition(".")[0]


def _awaiting_frames(coroutine: Any) -> Iterator[FrameType]:
    while frame := getattr(coroutine, "cr_frame", None):
        yield frame
        coroutine = coroutine.cr_await


def _is_own(frame: FrameType, package: str = "") -> bool:
    top = top_package(frame)
    return top != "wireloom" and top not in sys.stdlib_module_names and is_operators(frame, package)


def of_frame(frame: FrameType) -> str:
    return f"{Path(frame.f_code.co_filename).name}:{frame.f_lineno}"
