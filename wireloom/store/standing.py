"""What the installation may run: its scope, and the controllers that are another installation's."""

from collections.abc import Collection, Sequence

import orjson

from .connection import Connection
from .queue import Queue

SCOPE_LIFETIME = 5.0  # after the last word of a process that has it


class Standing:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def enter(self, scope: str, only: Sequence[str], *, token: str, insist: bool = False) -> tuple[str, str]:
        """The token that names this Redis, which is `token` if it had none, and the scope in force."""
        args = {"scope": scope, "only": only, "token": token, "insist": insist, "lifetime": SCOPE_LIFETIME}
        known, in_force = self._connection.run("enter", args)
        return known.decode(), in_force.decode()

    def cede(self, controller: str) -> None:
        """Start none of its keys, and end the leases of those that are running."""
        key = self._connection.key
        with self._connection.commands() as client:
            client.sadd(key("ceded"), controller)
            tickets = client.hgetall(key("tickets"))
        for ticket, text in tickets.items():
            if orjson.loads(text)["controller"] == controller:
                error = "another installation has taken the controller"
                Queue(self._connection).expire(ticket.decode(), error=error, known_dead=True)

    def resume(self, controllers: Collection[str]) -> None:
        if controllers:
            with self._connection.commands() as client:
                client.srem(self._connection.key("ceded"), *controllers)

    def ceded(self) -> list[str]:
        with self._connection.commands() as client:
            return sorted(name.decode() for name in client.smembers(self._connection.key("ceded")))

    def hold_back(self, controller: str, seconds: float) -> None:
        with self._connection.commands() as client:
            whole, micro = client.time()
            client.hset(self._connection.key("handovers"), controller, whole + micro / 1e6 + seconds)
