"""What the installation may run: its scope, and the controllers that are another installation's."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import orjson

from ..redis.connection import Connection
from .queue import WorkQueue

SCOPE_LIFETIME = 5.0  # after the last word of a process that has it
REGISTRATION = "(registration)"  # claimed like a controller, for the marks on Secrets; no controller's name
_PAUSABLE = ("all", "controller", "cluster")  # A later release may pause more, which stops nothing here.


@dataclass(frozen=True)
class GateStatus:
    """What keeps keys that are due from being dispatched. Times are seconds from now."""

    scope: str  # as flags
    only: Sequence[str]
    ceded: dict[str, str]  # by controller, who holds it
    handovers: dict[str, float]
    opens_in: float
    pauses: Mapping[str, str]  # the reasons, by what is paused: all, controller/NAME or cluster/NAME


class DispatchGates:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def enter(self, scope: str, only: Sequence[str], *, token: str, insist: bool = False) -> tuple[str, str]:
        """The token that names this Redis, which is `token` if it had none, and the scope in force."""
        args = {"scope": scope, "only": only, "token": token, "insist": insist, "lifetime": SCOPE_LIFETIME}
        known, in_force = self._connection.run("workqueue/enter", args)
        return known.decode(), in_force.decode()

    def cede(self, controller: str, holder: str) -> None:
        """Start none of its keys, and end the leases of those that are running."""
        with self._connection.commands() as client:
            client.hset(self._connection.keys.ceded, controller, holder)
        queue = WorkQueue(self._connection)
        for id, ticket in queue.tickets().items():
            if ticket.controller == controller:
                queue.expire(id, error="another installation has taken the controller", known_dead=True)

    def resume(self, controllers: Collection[str]) -> None:
        if controllers:
            with self._connection.commands() as client:
                client.hdel(self._connection.keys.ceded, *controllers)

    def ceded(self) -> dict[str, str]:
        """By controller, who holds it."""
        return self._texts(self._connection.keys.ceded)

    def delay(self, controller: str, seconds: float) -> None:
        with self._connection.commands() as client:
            client.hset(self._connection.keys.handovers, controller, self._now() + seconds)

    def status(self) -> GateStatus:
        now, meta = self._now(), self._texts(self._connection.keys.meta)
        waits = {
            controller: float(end) - now
            for controller, end in self._texts(self._connection.keys.handovers).items()
        }
        pauses = orjson.loads(meta.get("pauses", "{}")).items()
        return GateStatus(
            meta.get("scope", ""),
            list(orjson.loads(meta.get("only", "[]"))),  # Lua writes an empty list as {}
            self.ceded(),
            {controller: wait for controller, wait in waits.items() if wait > 0},
            max(0, float(meta.get("opens_at", 0)) - now),
            {target: reason for target, reason in pauses if target.partition("/")[0] in _PAUSABLE},
        )

    def copy_of_pauses(self) -> str:
        """As it is stored. A Redis that has been emptied has none."""
        return self._meta("pauses")

    def mirror_pauses(self, pauses: Mapping[str, str], *, before: str) -> bool:
        """False if the copy is no longer `before`."""
        text = orjson.dumps(pauses).decode()
        return text == before or bool(
            self._connection.run("workqueue/mirror_pauses", {"pauses": text, "before": before})
        )

    def note_lease_namespace(self, namespace: str) -> None:
        with self._connection.commands() as client:
            client.hset(self._connection.keys.meta, "lease_namespace", namespace)

    def lease_namespace(self) -> str:
        """Where the watchers look for pauses, if one has said. One that is put elsewhere would not last."""
        return self._meta("lease_namespace")

    def _meta(self, field: str) -> str:
        with self._connection.commands() as client:
            text: bytes = client.hget(self._connection.keys.meta, field) or b""
        return text.decode()

    def _now(self) -> float:
        with self._connection.commands() as client:
            whole, micro = client.time()
        return float(whole + micro / 1e6)

    def _texts(self, key: str) -> dict[str, str]:
        with self._connection.commands() as client:
            found = client.hgetall(key)
        return {field.decode(): text.decode() for field, text in sorted(found.items())}
