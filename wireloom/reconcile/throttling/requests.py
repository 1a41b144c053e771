"""A run's share of a cluster's request budget."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from ...kube.http.rate_limiter import RateLimiter
from ...kube.http.retries import Retry, throttle_backoff
from ...store.reads import Parked
from ..runtime import Batch, Runtime

_PATIENCE_AT_FIRST = 0.25
_PATIENCE_WITH_REFUSALS = 2.0  # The total wait of a run that, if parked, would repeat its requests.
_REFUSALS_TO_LONGEST_BACKOFF = 7


@dataclass(slots=True)
class Spending:
    """Of one run on one cluster."""

    requests: int = 0  # other than those that got a 429
    waiting: float = 0  # seconds, because of 429s


class Throttle(RateLimiter):
    """The rate limiter of one call. `require_key` raises once the run may start no further request."""

    def __init__(
        self, runtime: Runtime, batch: Batch, cluster: str, spent: Spending, require_key: Callable[[], None]
    ) -> None:
        self._rate_limits = runtime.store.rate_limits
        self._rate = runtime.request_rate
        self._cooldowns = batch.cooldowns
        self._cluster = cluster
        self._require_key = require_key
        self._spent = spent
        self.saw_failure = False  # A request got a 5xx, and may have taken effect whatever its retry gets.

    def admit(self, deadline: float) -> None:
        self.wait_out_cooldown(deadline)
        while self._rate and not self._await_turn(deadline):
            self.wait_out_cooldown(deadline)
        self._require_key()
        self._spent.requests += 1

    def wait_to_retry(self, retry: Retry, deadline: float) -> bool:
        if retry.code == 429:
            return self._wait_after_429(retry, deadline)
        if retry.code >= 500:  # It delays no other key, as it may concern only one webhook or aggregated API.
            self.saw_failure = True
            if retry.is_first and retry.delay > (deadline - time.monotonic()) / 2:
                message = f"cluster {self._cluster} is unavailable, and has asked for a pause"
                raise Parked(message, after=retry.delay)
        return super().wait_to_retry(retry, deadline)

    def _wait_after_429(self, retry: Retry, deadline: float) -> bool:
        self._spent.requests -= 1
        if not retry.asked:  # A 429 with no Retry-After, as from a quota, says nothing about other requests.
            return self._wait(retry.delay, deadline)
        backoffs = [throttle_backoff(count + 1) for count in range(_REFUSALS_TO_LONGEST_BACKOFF)]
        self._note_cooldown(self._rate_limits.begin_cooldown(self._cluster, retry.asked, backoffs))
        return True

    def wait_out_cooldown(self, deadline: float) -> None:
        left = self._cooldowns.get(self._cluster, 0) - time.monotonic()
        if left > 0 and not self._wait(left, deadline):
            raise Parked(f"cluster {self._cluster} has asked for a pause (429)", after=left)

    def _await_turn(self, deadline: float) -> bool:
        """A run that has begun keeps its place, or one with many requests might never finish."""
        patience = (deadline - time.monotonic()) / 2
        if not self._spent.requests:
            patience = min(patience, _PATIENCE_AT_FIRST)
        turn = self._rate_limits.take_request(self._cluster, self._rate, patience=patience)
        if turn.state == "taken":
            raise Parked(f"cluster {self._cluster} is at its --request-rate", after=turn.wait)
        if turn.state == "cooldown":
            self._note_cooldown(turn.wait)
            return False
        time.sleep(turn.wait)
        return True

    def _note_cooldown(self, seconds: float) -> None:
        self._cooldowns[self._cluster] = time.monotonic() + seconds

    def _wait(self, seconds: float, deadline: float) -> bool:
        patience = _PATIENCE_WITH_REFUSALS if self._spent.requests else _PATIENCE_AT_FIRST
        if seconds > min(patience - self._spent.waiting, (deadline - time.monotonic()) / 2):
            return False
        self._spent.waiting += seconds
        time.sleep(seconds)
        return True
