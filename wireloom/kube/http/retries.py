"""Which replies have a request sent again, and how soon. The two transports only wait and send."""

import time
from collections.abc import Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import NamedTuple

from ...model.backoff import backoff
from ..auth.credentials import Authenticator, Credentials
from ..failures import LONGEST_RETRY_AFTER

_MOST_5XX_RETRIES = 10  # as in client-go


class Retry(NamedTuple):
    code: int  # of the reply
    asked: float = 0  # the seconds in its Retry-After
    delay: float = 0  # the seconds to wait: those, and a backoff that spreads the callers
    is_first: bool = True  # whether it is this request's first 401, first 429 or first 5xx

    def fits(self, deadline: float) -> bool:
        """Whether its wait ends in time. After a 401 there is none."""
        return self.code == 401 or time.monotonic() + self.delay < deadline


class RetryPolicy:
    """Follows the replies to one request.

    A 401 is retried once, if the credentials can be renewed, and a 429 until the deadline. A 5xx is retried
    if it has Retry-After. A 503 says that the request was not handled, but after any other 5xx it may have
    taken effect, so only an idempotent one is repeated, although client-go would repeat any.
    """

    def __init__(self, authenticator: Authenticator, is_idempotent: Callable[[], bool]) -> None:
        self._authenticator = authenticator
        self._is_idempotent = is_idempotent
        self._renewed = False
        self._throttled = self._failed = 0

    def after(self, code: int, retry_after: str | None, credentials: Credentials) -> Retry | None:
        """None if the reply is final. `credentials` are those that were sent."""
        if code == 401 and not self._renewed and self._authenticator.discard(credentials):
            self._renewed = True
            return Retry(code)
        asked = seconds_asked(retry_after)
        if code == 429:
            self._throttled += 1
            return Retry(code, asked, asked + throttle_backoff(self._throttled), self._throttled == 1)
        if code >= 500 and (asked or retry_after == "0") and (code == 503 or self._is_idempotent()):
            self._failed += 1
            if self._failed <= _MOST_5XX_RETRIES:
                return Retry(code, asked, asked + throttle_backoff(1), self._failed == 1)
        return None


def throttle_backoff(refusals: int) -> float:
    return backoff(refusals, first=0.1, cap=5)


def seconds_asked(retry_after: str | None) -> float:
    """A Retry-After header, which has seconds or a date. Zero if it has neither."""
    asked = 0.0
    if retry_after and retry_after.isdecimal():
        asked = float(retry_after)
    elif retry_after:
        with suppress(ValueError, OverflowError):
            asked = max(parsedate_to_datetime(retry_after).timestamp() - time.time(), 0)
    return min(asked, LONGEST_RETRY_AFTER)
