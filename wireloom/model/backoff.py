"""How long to wait before trying again."""

import random
from collections.abc import Callable


def backoff(failures: int, *, first: float, cap: float, rand: Callable[[], float] = random.random) -> float:
    """Seconds to wait after that many failures in a row: doubling up to `cap`, less up to a quarter."""
    return min(cap, first * 2.0 ** min(failures - 1, 32)) * (1 - rand() / 4)
