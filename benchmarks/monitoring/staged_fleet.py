"""A fleet that exists only in Redis, stored by the calls that a watcher, a scheduler and a worker make."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from wireloom import App, Key
from wireloom.api.cache_plan import AlwaysOn
from wireloom.api.controller_registry import ControllerRegistry
from wireloom.local import RedisServer
from wireloom.model.kinds import type_name
from wireloom.store import Store
from wireloom.store.cache.cluster_locks import ClusterLock
from wireloom.store.membership.heartbeats import ControllerInfo, Heartbeat
from wireloom.store.membership.registry import Health, Member, SecretRef
from wireloom.store.work_items import WorkItem
from wireloom.store.workqueue.queue import DispatchRequest
from wireloom.store.workqueue.tickets import Outcome

from ..loads.gauges import repeating
from ..manifests import NAMESPACE, WIDGET, widget

CONTROLLER = "widget"
KEYS_IN_CLUSTER = 100  # They fit into one batch.


class StagedFleet:
    """Clusters of Widgets, with one controller. The first cluster is home."""

    def __init__(self, store: Store, clusters: int) -> None:
        self.store = store
        self.clusters = [f"edge-{number:04}" for number in range(clusters)]
        app = App()
        app.controller(WIDGET, name=CONTROLLER)(lambda ctx, key: None)
        [self._cache] = ControllerRegistry([app], AlwaysOn()).caches(Member(self.clusters[0])).values()
        controllers = {CONTROLLER: ControllerInfo("revision", [self._cache.id])}
        self._watcher = Heartbeat.here("watcher", controllers=controllers)
        self._scheduler = Heartbeat.here("scheduler")
        self._worker = Heartbeat.here("worker", 1, controllers)

    def keys_in(self, cluster: str) -> list[Key]:
        return [Key(cluster, NAMESPACE, f"storefront-{number:03}") for number in range(KEYS_IN_CLUSTER)]

    def beat(self) -> None:
        for role in self._watcher, self._scheduler, self._worker:
            self.store.heartbeats.beat(role)

    def sync(self) -> None:
        """Register each cluster and list its Widgets, which queues their keys."""
        registry, (home, *members) = self.store.registry, self.clusters
        registry.register_home(home, home)
        lock = self.store.locks.exchange(self._watcher.id, take=[home]).locks[home]
        for name in members:
            registry.register(lock, Member(name, SecretRef(NAMESPACE, f"{name}-kubeconfig", name, "1")))
        registry.mark_synced(lock, [])
        for one in self.store.locks.exchange(self._watcher.id, take=members).locks.values():
            self._list_widgets(one)
            registry.report(one, Health(ready=True))
        self.store.pacing.finish_sweeps()

    def _list_widgets(self, lock: ClusterLock) -> None:
        cache, cluster = self._cache, lock.cluster
        objects = [widget(key.name) for key in self.keys_in(cluster)]
        for obj in objects:
            obj["metadata"] |= {"resourceVersion": "1", "uid": f"{cluster}-{obj['metadata']['name']}"}
        writer = self.store.caches.writer(lock, cache.id)
        writer.open(type_name(WIDGET), origin=cluster)
        writer.begin_list(shape=cache.shape, provides=cache.provides, namespaced=True, rebuild=False)
        writer.add_page(cache.stored(cluster, obj) for obj in objects)
        writer.end_list("1", provides=cache.provides, origin=cluster)

    def run_every_key(self, outcome_of: Callable[[WorkItem], Outcome]) -> None:
        queue, tickets = self.store.queue, self.store.tickets
        while (snapshot := queue.snapshot()).sub_queues:
            requests = [
                DispatchRequest(one.controller, one.lane, one.cluster, KEYS_IN_CLUSTER)
                for one in snapshot.sub_queues
            ]
            for ticket, items in queue.dispatch(requests, turn=snapshot.turn).items():
                tickets.claim(ticket, self._worker.id, {"": self._cache.id})
                tickets.settle(ticket, list(map(outcome_of, items)))

    def wake_every_key(self) -> None:
        items = (WorkItem(CONTROLLER, key) for cluster in self.clusters for key in self.keys_in(cluster))
        self.store.queue.wake(items, "backlog", cause="retry")


@contextmanager
def staged_fleet(clusters: int) -> Iterator[StagedFleet]:
    """On a Redis of its own. Its caches have synced, and its roles count as alive."""
    with RedisServer() as redis:
        fleet = StagedFleet(Store(redis.url, "wireloom"), clusters)
        fleet.store.queue.open_now()
        fleet.beat()
        with closing(fleet.store.connection), repeating(fleet.beat):
            fleet.sync()
            yield fleet
