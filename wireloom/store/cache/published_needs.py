"""What the workers of each revision need of the caches. `api/cache_needs.py` has the record."""

from collections.abc import Callable

from ...model.names import digest
from .. import records
from ..redis.connection import Repository

LIFETIME = 600.0  # After a worker's last heartbeat. It outlasts the back-off of a Pod that keeps crashing.


class PublishedNeeds(Repository):
    """Workers with the same needs share one record, which is named by its digest."""

    def publisher(self, needs: object) -> Callable[[], None]:
        """What a worker calls with each heartbeat. It sends the record only if Redis lacks it."""
        text = records.encode(needs)
        args = {"id": digest(text, 16), "lifetime": LIFETIME}

        def publish() -> None:
            if not self._connection.run("cache/publish_needs", args):
                self._connection.run("cache/publish_needs", args, [text])

        return publish

    def times_left(self) -> dict[str, float]:
        """By id, the seconds until each expires, unless a worker publishes it again."""
        now = self._connection.now()
        with self._connection.commands() as client:
            seen = client.zrange(self._keys.cache_needs_seen, 0, -1, withscores=True)
        return {id.decode(): at + LIFETIME - now for id, at in seen}

    def text(self, id: str) -> str:
        return self._connection.hget(self._keys.cache_needs, id)
