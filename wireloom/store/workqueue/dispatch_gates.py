"""What the installation may run, given its scope, its pauses and the controllers that others lead."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import orjson

from ..redis.connection import Repository
from .queue import WorkQueue

SCOPE_LIFETIME = 5.0  # how long a scope stays in force after a process last entered with it
REGISTRATION = "(registration)"  # Leader election treats registration as a controller of this name.
_PAUSABLE = ("all", "controller", "cluster")  # A later release may pause more, which stops nothing here.


@dataclass(frozen=True)
class GateStatus:
    """What keeps keys that are due from being dispatched. Times are seconds from now."""

    scope: str  # as flags
    only: Sequence[str]
    ceded: dict[str, str]  # by controller, the installation that leads it
    handovers: dict[str, float]
    opens_in: float
    pauses: Mapping[str, str]  # the reasons, by what is paused: all, controller/NAME or cluster/NAME

    def leaves_out(self, cluster: str) -> bool:
        return f"cluster/{cluster}" in self.pauses or cluster not in (self.only or [cluster])


class DispatchGates(Repository):
    """Sets the gates that `lua/lib/dispatch_gates.lua` checks before any key is dispatched."""

    def enter(self, scope: str, only: Sequence[str], *, token: str, insist: bool = False) -> tuple[str, str]:
        """Join under a scope. Returns this Redis's token (`token` if it had none), and the scope in force."""
        args = {"scope": scope, "only": only, "token": token, "insist": insist, "lifetime": SCOPE_LIFETIME}
        known, in_force = self._connection.run("workqueue/enter", args)
        return known.decode(), in_force.decode()

    def cede(self, controller: str, leader: str) -> None:
        """Start none of a controller's keys, and end the leases of those that are running."""
        self._connection.command("HSET", self._keys.ceded, controller, leader)
        queue = WorkQueue(self._connection)
        for ticket, lease in queue.tickets().items():
            if lease.controller == controller:
                queue.expire(ticket, error="another installation has taken the controller", known_dead=True)

    def resume(self, controllers: Collection[str]) -> None:
        if controllers:
            self._connection.command("HDEL", self._keys.ceded, *controllers)

    def ceded(self) -> dict[str, str]:
        """By controller, the installation that leads it."""
        return self._connection.hgetall(self._keys.ceded)

    def delay(self, controller: str, seconds: float) -> None:
        self._connection.command("HSET", self._keys.handovers, controller, self._connection.now() + seconds)

    def status(self) -> GateStatus:
        now, meta = self._connection.now(), self._connection.hgetall(self._keys.meta)
        handovers = self._connection.hgetall(self._keys.handovers)
        waits = {controller: float(end) - now for controller, end in handovers.items()}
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
        """Redis's copy of the pauses, as JSON. It is empty in a Redis that has been emptied."""
        return self._connection.hget(self._keys.meta, "pauses")

    def mirror_pauses(self, pauses: Mapping[str, str], *, before: str) -> bool:
        """Replace the copy of the pauses. Returns False, and does not, if it is no longer `before`."""
        text = orjson.dumps(pauses).decode()
        args = {"field": "pauses", "text": text, "before": before}
        return text == before or bool(self._connection.run("workqueue/replace_gate", args))

    def note_lease_namespace(self, namespace: str) -> None:
        self._connection.command("HSET", self._keys.meta, "lease_namespace", namespace)

    def lease_namespace(self) -> str:
        """The namespace in which watchers look for the Lease with the pauses, once one has said."""
        return self._connection.hget(self._keys.meta, "lease_namespace")
