"""Rate limits that all workers share. Times are seconds from now."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import orjson

from ...model.events import EVENT_BURST, EVENT_INTERVAL
from ..membership.registry import Member
from ..reads import Parked
from ..redis.connection import Connection
from ..work_items import WorkItem

_PAUSE_RECHECK = 10.0


@dataclass(frozen=True, slots=True)
class Turn:
    """Unless it is booked, `wait` says when to ask again."""

    state: Literal["booked", "taken", "held"]
    wait: float


class RateLimits:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def take_event(self, cluster: str, subject: str) -> bool:
        args = {"cluster": cluster, "subject": subject, "burst": EVENT_BURST, "interval": EVENT_INTERVAL}
        return bool(self._connection.run("workqueue/take_event", args))

    def take_request(self, cluster: str, rate: float, *, patience: float) -> Turn:
        args = {"cluster": cluster, "interval": 1 / rate, "patience": patience}
        return Turn(**orjson.loads(self._connection.run("workqueue/take_request", args)))

    def begin_cooldown(self, cluster: str, asked: float, backoffs: Sequence[float]) -> float:
        """For the time `asked` and one of `backoffs`: the next one, if the last hold has only just ended."""
        args = {"cluster": cluster, "asked": asked, "backoffs": backoffs}
        return float(self._connection.run("workqueue/begin_cooldown", args))

    def clearance(self, cluster: str, item: WorkItem, ticket: str) -> tuple[Member, float] | None:
        """A member and what is left of its hold. None if it is not registered, or its breaker has tripped."""
        reply = self._connection.run(
            "workqueue/clearance", {"cluster": cluster, "job": str(item), "ticket": ticket}
        )
        if reply == b"paused":
            raise Parked(f"cluster {cluster} is paused", after=_PAUSE_RECHECK)
        return (Member.decode(reply[0]), float(reply[1])) if reply else None
