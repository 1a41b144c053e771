"""Rate limits that all workers share. Times are seconds from now."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import orjson

from ...model.events import EVENT_BURST, EVENT_INTERVAL
from ..membership.registry import Member
from ..reads import Parked
from ..redis.connection import Repository
from ..work_items import WorkItem

_PAUSE_RECHECK = 10.0


@dataclass(frozen=True, slots=True)
class Turn:
    """A request's place under the rate limit. `wait` is when to send it if booked, or else to ask again."""

    state: Literal["booked", "taken", "cooldown"]
    wait: float


class RateLimits(Repository):
    def take_event(self, cluster: str, subject: str) -> bool:
        args = {"cluster": cluster, "subject": subject, "burst": EVENT_BURST, "interval": EVENT_INTERVAL}
        return bool(self._connection.run("workqueue/take_event", args))

    def take_request(self, cluster: str, rate: float, *, patience: float) -> Turn:
        args = {"cluster": cluster, "interval": 1 / rate, "patience": patience}
        return Turn(**orjson.loads(self._connection.run("workqueue/take_request", args)))

    def take_turn(
        self, name: str, item: WorkItem, lane: str, *, interval: float, patience: float, may_queue: bool
    ) -> Turn:
        """At a `ctx.throttle`. With `may_queue`, a work item that is refused gets a place in its queue."""
        args = {"name": name, "item": str(item), "lane": lane, "may_queue": may_queue}
        reply = self._connection.run(
            "workqueue/take_turn", args | {"interval": interval, "patience": patience}
        )
        return Turn(**orjson.loads(reply))

    def begin_cooldown(self, cluster: str, asked: float, backoffs: Sequence[float]) -> float:
        """Stop requests for `asked` seconds plus a back-off, the next one if a cooldown has just ended."""
        args = {"cluster": cluster, "asked": asked, "backoffs": backoffs}
        return float(self._connection.run("workqueue/begin_cooldown", args))

    def clearance(self, cluster: str, item: WorkItem, ticket: str) -> tuple[Member, float] | None:
        """A member and what is left of its cooldown. None if it is unregistered, or its breaker tripped."""
        reply = self._connection.run(
            "workqueue/clearance", {"cluster": cluster, "item": str(item), "ticket": ticket}
        )
        if reply == b"paused":
            raise Parked(f"cluster {cluster} is paused", after=_PAUSE_RECHECK)
        return (Member.decode(reply[0]), float(reply[1])) if reply else None
