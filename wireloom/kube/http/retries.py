"""Sending a request again after a 5xx. As in client-go: if the reply has Retry-After, up to ten times."""

from ..failures import seconds_asked, throttle_backoff

_MOST_RETRIES = 10


def retry_delay(code: int, retry_after: str | None, retries: int, *, idempotent: bool) -> float | None:
    """The seconds to wait after that many retries, or None if the reply is final.

    A 503 says that the request was not handled. After any other 5xx it may have taken effect, so one that
    is not `idempotent` is not repeated, although client-go would.
    """
    if code < 500 or retries >= _MOST_RETRIES or not (idempotent or code == 503):
        return None
    asked = seconds_asked(retry_after)
    return asked + throttle_backoff(1) if asked or retry_after == "0" else None
