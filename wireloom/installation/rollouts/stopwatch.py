"""For how long things have been so, for a loop that looks at them again and again."""

import time
from collections.abc import Hashable


class Stopwatch:
    """A fact lasts for as long as every lap asks for it. So a lap that fails halfway begins the rest anew."""

    def __init__(self) -> None:
        self._earlier: dict[Hashable, float] = {}
        self._since: dict[Hashable, float] = {}

    def begin_lap(self) -> None:
        self._earlier, self._since = self._since, {}

    def lasted(self, *fact: Hashable) -> float:
        now = time.monotonic()
        return now - self._since.setdefault(fact, self._earlier.get(fact, now))
