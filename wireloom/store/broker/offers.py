"""While no key waits, a change needs no scheduler: the call that stores it sends the Celery task.

A snapshot in which nothing waits leaves an empty *offer*, and the scheduler fills that in with the room that
the workers have. Whatever rings the doorbell withdraws it, so no key ever overtakes one that waits.
"""

from collections.abc import Mapping

import orjson

from ..redis.connection import Repository
from ..workqueue.allowances import Allowance, new_ticket
from ..workqueue.queue import DISPATCH_LEASE, OFFER_LIFETIME
from .tasks import queue_name, task_message

_TURN = "%06x"  # Lua puts the turn in place of a ticket's first digits, so each is new.
_MESSAGE = task_message("<ticket>", "<controller>", queue_name("<controller>"), ["<key>"])


class Offers(Repository):
    @property
    def are_possible(self) -> bool:
        """A script cannot reach a `--broker` of its own."""
        return self._connection.broker is self._connection.location

    def make(self, most_batches: Mapping[str, int]) -> None:
        """By controller: a key of it may be dispatched while the installation has fewer batches than that."""
        ticket = _TURN + new_ticket(Allowance(threads=1))[len(_TURN % 0) :]
        offer = {
            "most_batches": most_batches,
            "ticket": ticket,
            "message": _MESSAGE,
            "lease_seconds": DISPATCH_LEASE,
        }
        self._connection.command(
            "SET", self._keys.offer, orjson.dumps(offer).decode(), "XX", "EX", OFFER_LIFETIME
        )
