"""Waiting for Redis."""

from collections.abc import Iterator
from contextlib import contextmanager

import structlog

from ..store.connection import StoreUnavailable

log = structlog.get_logger()


class Outages:
    """Lets a loop carry on while Redis is away, and logs each outage once."""

    def __init__(self) -> None:
        self.ongoing = False

    @contextmanager
    def tolerated(self) -> Iterator[None]:
        try:
            yield
        except StoreUnavailable as error:
            if not self.ongoing:
                log.warning("waiting for Redis", error=str(error))
            self.ongoing = True
        else:
            if self.ongoing:
                log.info("Redis answers again")
            self.ongoing = False
