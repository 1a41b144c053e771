"""All Redis access. Steps that must be atomic are Lua scripts, in `lua/`."""

from .budgets import Budgets
from .caches import Caches
from .connection import Connection
from .leases import Leases
from .processes import Processes
from .queue import Queue
from .reads import Reader
from .registry import Registry
from .tickets import Tickets


class Store:
    """One installation's state. Nothing connects until it is first used."""

    def __init__(self, url: str, installation: str, *, broker: str = "") -> None:
        self.connection = Connection(url, installation, broker=broker)
        self.budgets = Budgets(self.connection)
        self.caches = Caches(self.connection)
        self.leases = Leases(self.connection)
        self.processes = Processes(self.connection)
        self.queue = Queue(self.connection)
        self.registry = Registry(self.connection)
        self.tickets = Tickets(self.connection)

    def reader(self) -> Reader:
        """For reads that wake nobody."""
        return Reader(self.connection)
