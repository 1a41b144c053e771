"""Which of an installation's processes reads and renews each of its Leases in the home cluster."""

from collections.abc import Sequence

from ..redis.connection import Repository


class LeaseKeepers(Repository):
    def assign(self, process: str, leases: Sequence[str], *, lifetime: float) -> list[int]:
        """The positions in `leases` of those that are this process's to keep, for `lifetime` seconds."""
        args = {"process": process, "leases": leases, "milliseconds": round(lifetime * 1000)}
        return list(self._connection.run("membership/assign_leases", args))
