"""A call on another thread, for a caller that will wait for it only so long."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def in_background(function: Callable[[], T], *, name: str) -> Future[T]:
    """A daemon, unlike an executor's thread, lets the process end while a server is silent."""
    ended = Future[T]()

    def work() -> None:
        try:
            ended.set_result(function())
        except BaseException as error:
            ended.set_exception(error)

    threading.Thread(target=work, name=name, daemon=True).start()
    return ended
