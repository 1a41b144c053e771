"""Renewing the leases of all of a worker's batches, which its main process does for those that run them."""

from collections.abc import Collection
from typing import NamedTuple

from ..redis.connection import Repository
from ..work_items import RUN_LEASE


class Renewal(NamedTuple):
    """A ticket that has not been claimed yet is in neither set."""

    renewed: frozenset[str]
    gone: frozenset[str]  # settled, expired, or another worker's


class Renewals(Repository):
    def renew(self, worker: str, tickets: Collection[str], *, waiting: Collection[str] = ()) -> Renewal:
        """The batches of the `waiting` tickets need no CPU, so schedulers may fill their slots again."""
        args = {"worker": worker, "tickets": list(tickets), "waiting": list(waiting)}
        reply = self._connection.run("workqueue/renew", args | {"lease_seconds": RUN_LEASE})
        return Renewal(*(frozenset(ticket.decode() for ticket in some) for some in reply))
