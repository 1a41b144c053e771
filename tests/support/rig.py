"""The in-process engine on a test's installation, where the test decides when keys run."""

import re
import time

from support.api import CONFIG_MAP, WIDGET, manifest
from support.installation import eventually

from wireloom import App
from wireloom.inprocess.engine import Engine
from wireloom.inprocess.lag import cache_lag
from wireloom.kube.http.transport import Request, Transport
from wireloom.store.inspect.reports import Reports


class Rig(Engine):
    def __init__(self, installation, *apps, members=(), **options):
        super().__init__(installation.settings(**options), apps)
        self.installation = installation
        for member in members:
            installation.register(member)
        self.start_watcher()
        installation.wait_ready("mgmt", *members)
        if self.controller_registry.controllers:  # A key that reads the whole fleet would park until then.
            eventually(Reports(self.store.connection).registry_is_synced, "the list of clusters")

    def catch_up(self):
        """Wait until the watcher has delivered every change to the kinds that controllers declare."""
        if self._ticker:
            eventually(lambda: not any(cache_lag(self, shared=False)), "the caches to catch up")

    def empty_redis(self):
        """This leaves the watcher stopped."""
        self.stop_watcher()
        with self.store.connection.commands() as redis:
            redis.unlink(*redis.scan_iter(f"{self.installation.name}:*"))
        self.store.queue.open_now()

    def settle(self):
        """Run keys until none is due, and return the outcomes."""
        outcomes = []
        while len(outcomes) < 200:
            self.catch_up()
            if not (more := self.step()):
                return outcomes
            outcomes += more
        raise AssertionError(f"the keys never settle: {outcomes[-1]}")

    def run_until(self, check, timeout=5):
        """Unlike `settle`, it does not wait for the caches, which a fault may have stopped."""
        eventually(lambda: (self.step(), check())[1], "the keys to run", timeout=timeout)

    def ran(self):
        """Settle, and return the name of each key that ran, as often as it did."""
        return sorted(outcome.item.key.name for outcome in self.settle())

    def errors(self):
        return [outcome.last_failure.error for outcome in self.settle() if outcome.last_failure]


def requests_served(api, verbs, resources):
    """By the API server's own count."""
    reply = Transport(api.client.access).send(
        Request("GET", "/metrics", accept="text/plain"), time.monotonic() + 30
    )
    counters = re.findall(
        r'^apiserver_request_total\{.*\bresource="(\w+)".*verb="(\w+)".*\} (\S+)$', reply.body.decode(), re.M
    )
    assert counters
    return sum(
        int(float(count)) for resource, verb, count in counters if verb in verbs and resource in resources
    )


def writes_served(api, resources=("widgets", "configmaps", "secrets", "events")):
    return requests_served(api, ("POST", "PUT", "PATCH", "APPLY", "DELETE"), resources)


def widget_operator(body, finalizer=None, **options):
    """An app whose one controller calls `body(ctx, widget)`, and the list of what that returned."""
    app, seen = App(), []

    @app.controller(WIDGET, **options)
    def widget(ctx, key):
        if obj := ctx.get(WIDGET, key):
            seen.append(body(ctx, obj))

    if finalizer:

        @widget.finalizer("example.com/clean")
        def clean(ctx, key):
            finalizer(ctx, ctx.get(WIDGET, key))

    return app, seen


def child_of(obj, kind=CONFIG_MAP, **parts):
    return manifest(kind, obj["metadata"]["name"], obj["metadata"]["namespace"], **parts)
