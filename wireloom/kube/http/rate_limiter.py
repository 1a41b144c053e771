"""When a blocking request may go out. One call can make many: for discovery, pages and retries."""

import time
from contextvars import ContextVar

from .retries import Retry


class RateLimiter:
    """The default, which admits every request and sleeps before a retry. A run has a subclass."""

    def admit(self, deadline: float) -> None:
        """Return when the next request may be sent, or raise."""

    def wait_to_retry(self, retry: Retry, deadline: float) -> bool:
        """Whether to send the request again, once it is admitted."""
        if not retry.fits(deadline):
            return False
        time.sleep(retry.delay)
        return True


_UNLIMITED = RateLimiter()
# Callers share a client, but each has a limiter of its own.
current_limiter = ContextVar("rate_limiter", default=_UNLIMITED)
