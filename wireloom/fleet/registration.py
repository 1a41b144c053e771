"""Keeping the registry in step with the home cluster's kubeconfig Secrets."""

from ..settings import Settings
from ..store import Store
from ..store.leases import Lease
from .connections import Connections


class Registrar:
    """Run by the watcher that holds the home cluster, for as long as it does. No method blocks."""

    def __init__(self, store: Store, connections: Connections, settings: Settings, home: Lease) -> None:
        self._store = store
        self._home = home

    def start(self) -> None:
        self._store.registry.mark_synced(self._home, [])

    def poke(self) -> None:
        """One of the caches that registration reads has changed."""

    def stop(self) -> None:
        pass
