"""Making many API calls at once."""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")

_THREADS = 32


def in_parallel(call: Callable[[T], bool], items: Iterable[T]) -> None:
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
    threads = [threading.Thread(target=work, daemon=True) for _ in range(min(_THREADS, len(waiting)) - 1)]
    for thread in threads:
        thread.start()
    work()
    for thread in threads:
        thread.join()
    if errors:
        raise errors[0]
