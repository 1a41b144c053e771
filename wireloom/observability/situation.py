"""One look at an installation, from which a command or a page takes all that it shows."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from ..store import Store
from ..store.inspect.queue_scan import QueueScan, scan_queue
from ..store.inspect.reports import Reports
from ..store.inspect.run_history import Loop, RunHistory
from ..store.membership.heartbeats import Heartbeat
from ..store.membership.webhook_replicas import WebhookReplica
from ..store.work_items import WorkItem
from . import blockers, cluster_rows
from .blockers import Blocker
from .cluster_rows import ClusterRow
from .rollouts import Rollouts

T = TypeVar("T")


class _read_once(Generic[T]):
    """Python 3.11's `cached_property` has one lock for all instances, so pages would wait for each other."""

    def __init__(self, read: Callable[[Any], T]) -> None:
        self._read = read

    def __get__(self, instance: object, _: type) -> T:
        value = vars(instance)[self._read.__name__] = self._read(instance)
        return value


class Situation:
    """Each part is read from Redis when it is first used, and only once."""

    def __init__(self, store: Store) -> None:
        self.store = store

    @_read_once
    def alive(self) -> list[Heartbeat]:
        return self.store.heartbeats.alive()

    @_read_once
    def replicas(self) -> list[WebhookReplica]:
        """Those of the webhook, oldest first. They are not among `alive`, since no key depends on them."""
        return self.store.webhook_replicas.alive()

    @_read_once
    def revision_names(self) -> dict[str, str]:
        """By the ids of the workers, but for those of a release that has no rollouts."""
        profiles = self.store.heartbeats.profiles(
            workers := [one for one in self.alive if one.role == "worker"]
        )
        return {one.id: profiles[one.id].name_for(one) for one in workers if one.id in profiles}

    @_read_once
    def members(self) -> list[ClusterRow]:
        return cluster_rows.member_rows(self.store)

    @_read_once
    def clusters(self) -> list[ClusterRow]:
        """The members and the refused Secrets, as `wireloom cluster list` shows them."""
        return cluster_rows.listed_rows(self.store, self.members)

    @_read_once
    def controllers(self) -> list[str]:
        """Those that a worker has, or that have had a key."""
        known = Reports(self.store.connection).controllers()
        return sorted(known.union(*(one.controllers for one in self.alive if one.role == "worker")))

    @_read_once
    def queue(self) -> QueueScan:
        return scan_queue(self.store.connection)

    @_read_once
    def loops(self) -> dict[WorkItem, Loop]:
        return RunHistory(self.store.connection).loops()

    @_read_once
    def rollouts(self) -> Rollouts:
        return Rollouts(self.store, self.alive)

    @_read_once
    def blockers(self) -> list[Blocker]:
        """All that stands in the way of some key, missing processes first and unready clusters last."""
        missing = list(blockers.missing_roles(self.alive))
        if all(one.reason != "no-worker" for one in missing):
            missing += blockers.controllers_without_workers(self.controllers, self.alive)
        return [
            *missing,
            *blockers.find_blockers(self.store, self.members, self.alive),
            *blockers.webhook_blockers(self.replicas),
            *blockers.unready_clusters(self.members),
        ]

    def blockers_of(self, item: WorkItem) -> list[Blocker]:
        return self.blockers_in(item.controller, item.key.cluster)

    def blockers_in(self, controller: str, cluster: str) -> list[Blocker]:
        """With an empty name, those that stop every controller, or every cluster."""
        candidates = (*self._blockers_by_cluster[None], *self._blockers_by_cluster[cluster])
        return [one for one in candidates if one.stops(controller, cluster)]

    def is_paused(self, controller: str, cluster: str) -> bool:
        return any(one.reason == "paused" for one in self.blockers_in(controller, cluster))

    @_read_once
    def _blockers_by_cluster(self) -> defaultdict[str | None, list[Blocker]]:
        found = defaultdict(list)
        for blocker in self.blockers:
            found[blocker.cluster].append(blocker)
        return found
