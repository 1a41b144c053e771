"""The store, fed by hand: no API server and no process."""

import uuid
from contextlib import contextmanager
from unittest import mock

from support.api import WIDGET, manifest

from wireloom import App
from wireloom.api.cache_plan import AlwaysOn
from wireloom.api.controller_registry import ControllerRegistry
from wireloom.store import Store
from wireloom.store.membership.heartbeats import ControllerInfo, Heartbeat
from wireloom.store.membership.registry import Member
from wireloom.store.reads import Source
from wireloom.store.workqueue.queue import DispatchRequest


def widget(name, version, uid=None):
    return manifest(
        WIDGET, name, "ns", metadata={"resourceVersion": str(version), "uid": uid or f"uid-{name}"}
    )


def widget_cache(*controllers, indexes=()):
    app = App()
    for name in controllers:
        app.controller(WIDGET, name=name)(lambda ctx, key: None)
    for index in indexes:
        app.index(WIDGET)(index)
    [cache] = ControllerRegistry([app], AlwaysOn()).caches(Member("mgmt")).values()
    return cache


class Bench:
    """One cluster, mgmt, whose lock it has, with one cache of Widgets for the controller `c`."""

    def __init__(self, redis_url):
        self.store = Store(redis_url, f"test-{uuid.uuid4().hex[:8]}")
        self.cache = widget_cache("c")
        self.store.registry.register_home("mgmt", "identity")
        self.watcher = Heartbeat.here("watcher")
        self.lock = self.take_lock(self.watcher)
        self.writer = self.open_writer()

    def take_lock(self, watcher):
        self.store.heartbeats.beat(watcher)
        return self.store.locks.exchange(watcher.id, take=["mgmt"]).locks["mgmt"]

    def open_writer(self):
        writer = self.store.caches.writer(self.lock, self.cache.id)
        self.checkpoint = writer.open("example.com/v1/Widget", origin="identity")
        return writer

    def begin_list(self, *objects, rebuild=False):
        self.writer.begin_list(
            shape=self.cache.shape, provides=self.cache.provides, namespaced=True, rebuild=rebuild
        )
        self.writer.add_page(self.cache.stored("mgmt", obj) for obj in objects)

    def end_list(self, version):
        self.writer.end_list(str(version), provides=self.cache.provides, origin="identity")

    def list(self, version, *objects, rebuild=False):
        self.begin_list(*objects, rebuild=rebuild)
        self.end_list(version)

    def watch(self, obj, *, deleted=False):
        self.writer.commit([self.change(obj, deleted)], obj["metadata"]["resourceVersion"])

    def write(self, obj, *, deleted=False):
        self.store.caches.write_through("mgmt", [self.change(obj, deleted)])

    def change(self, obj, deleted=False):
        return self.cache.removed(obj) if deleted else self.cache.stored("mgmt", obj)

    @property
    def source(self):
        return Source(self.cache.id, "mgmt", self.cache.provides, "Widget")

    def versions(self):
        stored = (obj["metadata"] for obj in self.store.caches.objects("mgmt", self.cache.id))
        return {metadata["name"]: int(metadata["resourceVersion"]) for metadata in stored}

    def dispatch(self, lane="fresh", size=100, controller="c"):
        """A new ticket and the names of its keys."""
        batches = self.store.queue.dispatch(
            [DispatchRequest(controller, lane, "mgmt", size)], turn=self.snapshot().turn
        )
        return next(
            ((ticket, [item.key.name for item in work_items]) for ticket, work_items in batches.items()),
            (None, []),
        )

    def claim(self, ticket):
        return self.store.tickets.claim(ticket, "worker", {"": self.cache.id})

    def snapshot(self):
        self.store.heartbeats.beat(Heartbeat("worker", "worker", "host", 1, 4, {"c": ControllerInfo("r")}))
        return self.store.queue.snapshot()

    @contextmanager
    def between_calls(self, action):
        """Call `action(script)` after each Lua call, other than those that it makes itself."""
        connection = self.store.connection
        run = connection.run

        def run_and_act(script, *args):
            reply = run(script, *args)
            with mock.patch.object(connection, "run", run):
                action(script)
            return reply

        with mock.patch.object(connection, "run", run_and_act):
            yield

    def drain(self):
        """The work items that wait, which are then dropped."""
        self.store.pacing.finish_sweeps()
        with self.store.connection.commands() as redis:
            lines = redis.keys(self.store.connection.keys.sub_queue("*", "*", "*"))
            work_items = [item.decode() for line in lines for item, _ in redis.zpopmin(line, 10**6)]
        return sorted(item.replace("mgmt/ns/", "") for item in work_items)
