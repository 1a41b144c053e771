"""The latched brakes on deletions, which a Lease in the home cluster keeps through a loss of Redis."""

import threading
import time

from ..api.fan_out import coordinator_of
from ..kube.client import KubeClient
from ..model.errors import WireloomError
from ..model.names import DOMAIN
from ..settings import Settings
from ..store import Store
from ..store.inspect.reports import Reports
from ..store.membership.heartbeats import unwatched
from .lease_notes import LeaseNotes, lease_namespace

_REST_AFTER_FAILURE = 5.0


class LatchLease(LeaseNotes):
    def __init__(self, home: KubeClient, settings: Settings) -> None:
        name = f"{settings.installation}.deletions"
        super().__init__(home, lease_namespace(settings), name, f"{DOMAIN}/latched")


class LatchKeeper:
    """Copies the latches from Redis to their Lease, and back into a Redis that has lost them."""

    def __init__(self, home: KubeClient, settings: Settings, store: Store) -> None:
        self._lease = LatchLease(home, settings)
        self._store = store
        self._lock = threading.Lock()
        self._last_error, self._next_try = "", 0.0
        self._caught_up: set[str] = set()  # at the last review

    def sync(self) -> None:
        """Many runs ask at once, so one does the work, and a silent home cluster delays only a few."""
        with self._lock:
            if self._store.latches.are_saved():
                return None
            if time.monotonic() >= self._next_try:
                try:
                    return self._store.latches.note_saved(self._lease.change(self._store.latches.merged_with))
                except WireloomError as error:
                    self._last_error, self._next_try = str(error), time.monotonic() + _REST_AFTER_FAILURE
            where = f"{self._lease.namespace}/{self._lease.name}"
            raise WireloomError(f"the Lease {where} cannot be used: {self._last_error}")

    def review(self) -> None:
        """Call this every few seconds. It takes two looks, since a key may move while one is taken."""
        caught_up = set(filter(self._has_caught_up, self._store.latches.restored()))
        for controller in caught_up & self._caught_up:
            self._store.latches.trust_list(controller)
        self._caught_up = caught_up
        self.sync()

    def _has_caught_up(self, controller: str) -> bool:
        """Whether each of its keys, in every cluster, has got far enough to ask for its deletions again."""
        store, reports = self._store, Reports(self._store.connection)
        names, alive = {controller, coordinator_of(controller)}, store.heartbeats.alive()
        is_watched = any(one.role == "watcher" and controller in one.controllers for one in alive)
        if not (is_watched and not unwatched(alive) and self._is_all_listed()):
            return False
        return (
            names.isdisjoint(one.controller for one in reports.backlog())
            and names.isdisjoint(one.controller for one in store.queue.tickets().values())
            and names.isdisjoint(
                item.controller for item in reports.last_failures().keys() - store.deletions.held_keys()
            )
        )

    def _is_all_listed(self) -> bool:
        store, reports = self._store, Reports(self._store.connection)
        members, health = list(store.registry.members()), store.registry.health()
        return (
            reports.registry_is_synced()
            and all(name in health and health[name].ready for name in members)
            and all(
                state.is_well or state.status == "absent"
                for states in store.caches.states_of(members).values()
                for state in states
            )
            and not reports.has_changes_to_come()
        )
