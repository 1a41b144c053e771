"""`ctx.throttle`: one run's turns at the budgets that an operator keeps for outside services."""

import threading
import time
from collections.abc import Callable

from ...model.errors import WireloomError
from ...store.reads import Parked
from ...store.workqueue.tickets import Assignment
from ..runtime import Batch, Runtime

SLOT = "throttled"  # of the memo: the lane in which the key began to wait, since a timer changes its lane
_PATIENCE_AT_FIRST = 0.25
# Turns are this much further apart than the rate asks, so that a late call and the next stay within it.
_MARGIN = 1.05
_LEAST_LEEWAY = 0.1  # A turn stays usable for this long, or for half the interval if that is longer.
_LONGEST_SLEEP = 0.1  # A run that is cut short stops waiting within this time.


class ServiceThrottle:
    """`require_key` raises once the run has ended."""

    def __init__(
        self, runtime: Runtime, batch: Batch, assignment: Assignment, require_key: Callable[[], None]
    ) -> None:
        self._runtime = runtime
        self._item = assignment.item
        self._require_key = require_key
        self._lock = threading.Lock()
        self._begun: set[str] = set()  # the budgets at which the run has had a turn
        self._lane = assignment.memo.get(SLOT) or batch.claim.lane

    def await_turn(self, name: str, per_second: float, deadline: float, memo: dict[str, str]) -> float:
        """Returns until when the turn may be used.

        Only a run's first turn at a budget can park it. Otherwise it might never get to its last.
        """
        self._require_key()
        with self._lock:
            may_park = self._runtime.has_timers and name not in self._begun
            left = deadline - time.monotonic()
            turn = self._runtime.store.rate_limits.take_turn(
                name,
                self._item,
                self._lane,
                interval=_MARGIN / per_second,
                patience=min(_PATIENCE_AT_FIRST, left / 2) if may_park else left,
                may_queue=may_park,
            )
            if turn.state == "booked":
                self._begun.add(name)
            elif may_park:
                memo[SLOT] = self._lane
                raise Parked(f"it waits for its turn at the throttle {name}", after=turn.wait)
            else:
                raise WireloomError(
                    f"the next turn at the throttle {name} comes after the run's timeout: "
                    "raise timeout=, or do less in each run and return Requeue"
                )
        due = time.monotonic() + turn.wait
        while (wait := due - time.monotonic()) > 0:
            time.sleep(min(wait, _LONGEST_SLEEP))
            self._require_key()
        return due + max(_LEAST_LEEWAY, 0.5 / per_second)
