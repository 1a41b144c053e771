"""Making many API calls at once."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_THREADS = 32


def in_parallel(call: Callable[[T], bool], items: Iterable[T], *, at_once: int = _THREADS) -> None:
    """Call for each item, in order, until a call returns False or raises. The first error is raised here."""
    waiting, errors = deque(items), list[Exception]()

    def work() -> None:
        with suppress(IndexError):
            while True:
                item = waiting.popleft()
                try:
                    if not call(item):
                        waiting.clear()
                except Exception as error:
                    errors.append(error)
                    waiting.clear()

    # A daemon, unlike an executor's thread, lets the process end while a server is silent.
    threads = [threading.Thread(target=work, daemon=True) for _ in range(min(at_once, len(waiting)) - 1)]
    for thread in threads:
        thread.start()
    work()
    for thread in threads:
        thread.join()
    if errors:
        raise errors[0]


def map_in_parallel(call: Callable[[T], R], items: Sequence[T], *, at_once: int = _THREADS) -> list[R]:
    """The results, in the order of `items`. The first error stops the rest, and is raised here."""
    results: dict[int, R] = {}

    def keep(place: int) -> bool:
        results[place] = call(items[place])
        return True

    in_parallel(keep, range(len(items)), at_once=at_once)
    return [results[place] for place in range(len(items))]
