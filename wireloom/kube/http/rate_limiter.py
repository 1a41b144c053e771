"""Who decides when a blocking request may go out. One call can be many: discovery, pages and retries."""

import time
from contextvars import ContextVar

from ..failures import throttle_delay


class RateLimiter:
    """This one lets all through, and waits out refusals in place. Deadlines are on the monotonic clock."""

    def admit(self, deadline: float) -> None:
        """Return when the next request may be sent, or raise."""

    def outwait(self, retry_after: str | None, refusals: int, deadline: float) -> bool:
        """After that many 429s in a row: whether to send the request again, once it is admitted."""
        return _sleep_within(throttle_delay(retry_after, refusals), deadline)

    def outwait_failure(self, delay: float, retries: int, deadline: float) -> bool:
        """After a 5xx that asks for a delay, and that many retries: whether to send the request again."""
        return _sleep_within(delay, deadline)


def _sleep_within(delay: float, deadline: float) -> bool:
    if time.monotonic() + delay >= deadline:
        return False
    time.sleep(delay)
    return True


_OPEN = RateLimiter()
current_limiter = ContextVar("gate", default=_OPEN)  # a client is shared by callers that each have their own
