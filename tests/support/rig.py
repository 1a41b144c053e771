"""The real watcher, queue and runs in the test's own process, where the test decides when keys run."""

import re
import threading
import time
from contextlib import suppress

from support.installation import eventually
from wireloom.scheduler import planning
from wireloom.watchers.surroundings import Surroundings
from wireloom.watchers.watcher import Watcher
from wireloom.workers.batch import BatchRun

from wireloom.api.runtime import Runtime
from wireloom.fleet.connections import Connections
from wireloom.fleet.role import prepare
from wireloom.kube.transport import Request, Transport
from wireloom.model.versions import is_older
from wireloom.store.connection import StoreUnavailable
from wireloom.store.processes import Presence, Service


class Rig:
    def __init__(self, installation, *apps, members=(), **options):
        self.installation = installation
        self._settings = installation.settings(**options)
        self.store, self._catalog = prepare(self._settings, apps)
        self._connections = Connections(self._settings)
        self.runtime = Runtime(
            self.store, self._catalog, self._connections, installation=installation.name, home="mgmt"
        )
        self._me = Presence.here("worker", 1, dict.fromkeys(self._catalog.controllers, Service("")))
        self._ticker = None
        for member in members:
            installation.register(member)
        self.start_watcher()
        installation.wait_ready("mgmt", *members)

    def start_watcher(self):
        around = Surroundings(self._settings, self.store, self._catalog, self._connections)
        watcher, self._stopping = Watcher(around, self._connections.check_home()), threading.Event()

        def keep_ticking():
            while not self._stopping.wait(0.02):
                with suppress(StoreUnavailable):
                    watcher.tick()
            watcher.stop()

        self._ticker = threading.Thread(target=keep_ticking, daemon=True)
        self._ticker.start()

    def stop_watcher(self):
        """From here on the caches lag, and learn only what is written through."""
        if self._ticker:
            self._stopping.set()
            self._ticker.join()
            self._ticker = None

    def catch_up(self):
        """Wait until the watcher has delivered every change to the kinds that controllers declare."""
        if self._ticker:
            eventually(self._has_caught_up, "the caches to catch up")

    def _has_caught_up(self):
        for member in self.store.registry.members().values():
            states = {state.cache: state for state in self.store.caches.states(member.name)}
            for cache in self._catalog.caches(member).values():
                state, kind = states.get(cache.id), cache.kind
                if not cache.full or (state and (state.status == "absent" or state.error)):
                    continue
                if not state or not state.position:
                    return False
                client = self.installation[member.name].client
                live = _versions(client.list(kind, cache.namespace, labels=kind.labels, fields=kind.fields))
                if live != _versions(self.store.caches.objects(member.name, cache.id)):
                    return False
                if any(is_older(state.position, version) for version in live.values()):
                    return False
        return True

    def step(self):
        """Run the next task, if any, and return its outcomes."""
        self.store.processes.beat(self._me)
        survey = self.store.queue.survey()
        for ticket, jobs in self.store.queue.offer(planning.plan(survey), turn=survey.turn).items():
            controller = self._catalog.controllers[jobs[0].controller]
            run = BatchRun(self.runtime, controller, self.runtime.claim(controller, ticket, self._me.id))
            run.run()
            return run.outcomes
        return []

    def settle(self):
        """Run keys until none is due, and return the outcomes."""
        outcomes = []
        while len(outcomes) < 200:
            self.catch_up()
            if not (more := self.step()):
                return outcomes
            outcomes += more
        raise AssertionError(f"the keys never settle: {outcomes[-1]}")

    def ran(self):
        """Settle, and return the name of each key that ran, as often as it did."""
        return sorted(outcome.job.key.name for outcome in self.settle())

    def errors(self):
        return [outcome.trouble.error for outcome in self.settle() if outcome.trouble]


def _versions(objects):
    return {obj["metadata"]["uid"]: obj["metadata"]["resourceVersion"] for obj in objects}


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
