"""Rate limits that all workers share."""

from ..model.events import EVENT_BURST, EVENT_INTERVAL
from .connection import Connection


class Budgets:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def take_event(self, cluster: str, subject: str) -> bool:
        args = {"cluster": cluster, "subject": subject, "burst": EVENT_BURST, "interval": EVENT_INTERVAL}
        return bool(self._connection.run("take_event", args))
