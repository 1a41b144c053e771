"""Keeping the registry in step with the home cluster's kubeconfig Secrets."""

import threading
from contextlib import suppress

from ..api.caches import cache_ids
from ..model.errors import WireloomError
from ..model.objects import is_terminating
from ..settings import Settings
from ..store import Store
from ..store.leases import Lease
from ..store.registry import Member, SecretRef
from .connections import Connections
from .conventions import cluster_name
from .shared import always_on


class Registrar:
    """Run by the watcher that holds the home cluster, for as long as it does. No method blocks."""

    def __init__(self, store: Store, connections: Connections, settings: Settings, home: Lease) -> None:
        self._store = store
        self._settings = settings
        self._home = home
        self._poked = threading.Event()
        self._stopped = False

    def start(self) -> None:
        threading.Thread(target=self._run, name="registrar", daemon=True).start()

    def poke(self) -> None:
        """One of the caches that registration reads has changed."""
        self._poked.set()

    def stop(self) -> None:
        self._stopped = True
        self._poked.set()

    def _run(self) -> None:
        while not self._stopped:
            self._poked.clear()
            with suppress(WireloomError):
                self._settle()
            self._poked.wait(2)

    def _settle(self) -> None:
        caches, registry, home = self._store.caches, self._store.registry, self._home
        ids = set(cache_ids(always_on(self._settings).at_home[0]).values())
        if not ids <= {state.cache for state in caches.states(home.cluster) if state.status == "synced"}:
            return
        wanted = {}
        for secret in (secret for id in ids for secret in caches.objects(home.cluster, id)):
            name, metadata = cluster_name(secret, self._settings), secret["metadata"]
            if name and name != home.cluster and not is_terminating(secret):
                ref = SecretRef(*(metadata[part] for part in ("namespace", "name", "uid", "resourceVersion")))
                wanted[name] = Member(name, ref, metadata.get("labels") or {})
        for name in registry.members().keys() - {home.cluster, *wanted}:
            registry.unregister(home, name, grace=self._settings.removal_grace)
        for member in wanted.values():
            registry.register(home, member)
        registry.mark_synced(home, [])
