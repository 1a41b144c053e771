"""Which Secrets the members' credentials are in, for a process that asks often."""

from ..redis.connection import Repository
from .registry import Registry


class MemberSecrets(Repository):
    _known: tuple[bytes | None, frozenset[str]] = (None, frozenset())

    def uids(self) -> frozenset[str] | None:
        """None while the registry may lack a member, as it does after Redis has been emptied."""
        stamp, is_synced = self._stamp()
        if is_synced and stamp != self._known[0]:
            members = Registry(self._connection).members().values()
            if self._stamp() != [stamp, is_synced]:
                return None
            self._known = stamp, frozenset(one.secret.uid for one in members if one.secret)
        return self._known[1] if is_synced else None

    def _stamp(self) -> list[bytes | None]:
        return list(self._connection.command("HMGET", self._keys.meta, "registry", "registry_synced"))
