"""Which brakes are latched, as notes for the Lease that keeps them through a loss of Redis."""

from collections.abc import Mapping

import orjson

from ..redis.connection import Repository
from .brakes import controller_of, withdrawal_brake


class Latches(Repository):
    def are_saved(self) -> bool:
        return bool(self._connection.run("deletions/latches", {})[1])

    def merged_with(self, on_lease: Mapping[str, str]) -> dict[str, str]:
        """What the Lease should have. Its own notes count only in a Redis that has lost writes."""
        return dict(orjson.loads(self._connection.run("deletions/latches", {"notes": on_lease})[0]))

    def note_saved(self, notes: Mapping[str, str]) -> None:
        self._connection.command("HSET", self._keys.meta, "latches_saved", orjson.dumps(notes).decode())

    def restored(self) -> set[str]:
        """The controllers whose latches are from the Lease, and whose list of what is held may have gaps."""
        return set(map(controller_of, self._connection.smembers(self._keys.restored_latches)))

    def trust_list(self, controller: str) -> None:
        """From now on, the controller's brakes are latched only while they are known to hold something."""
        brakes = controller, withdrawal_brake(controller)
        self._connection.command("SREM", self._keys.restored_latches, *brakes)
