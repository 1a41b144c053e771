"""Waiting for Redis."""

from collections.abc import Iterator
from contextlib import contextmanager

import structlog

from ..store.errors import StoreUnavailable

log = structlog.get_logger()


class Outages:
    """Lets a loop carry on while Redis is away, and logs each outage once for each cause."""

    def __init__(self) -> None:
        self.ongoing = False
        self._cause = ""

    @contextmanager
    def tolerated(self) -> Iterator[None]:
        try:
            yield
        except StoreUnavailable as error:
            if not self.ongoing or str(error) != self._cause:
                log.warning("waiting for Redis", error=str(error))
            self.ongoing, self._cause = True, str(error)
        else:
            if self.ongoing:
                log.info("Redis answers again")
            self.ongoing = False
