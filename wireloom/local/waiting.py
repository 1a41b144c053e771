"""Waiting for a condition."""

import time
from collections.abc import Callable
from typing import TypeVar

from ..model.errors import WireloomError

T = TypeVar("T")


def wait_until(check: Callable[[], T | None], *, timeout: float, what: str) -> T:
    """Call `check` until it returns something truthy, and return that. Its exceptions pass through."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (result := check()):
        if time.monotonic() >= deadline:
            raise WireloomError(f"gave up after {timeout:g} s of waiting for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return result
