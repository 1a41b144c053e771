"""Two revisions of an operator in this process. The old one serves mgmt, and the new one edge1."""

import dataclasses

from support.installation import eventually

from wireloom.api.cache_needs import CacheNeeds
from wireloom.inprocess.engine import Engine
from wireloom.store.membership.heartbeats import ControllerInfo, Heartbeat
from wireloom.store.rollouts.routes import Detour, Routes

CLUSTERS = {"old": "mgmt", "new": "edge1"}


class Revision(Engine):
    """It publishes its needs as a worker does, and runs only the keys that are routed to it."""

    def __init__(self, installation, name, app):
        super().__init__(installation.settings(), [app])
        self.name = name
        self.revisions = dict.fromkeys(self.controller_registry.controllers, name)
        self._me = Heartbeat.here("worker", 1, dict.fromkeys(self.revisions, ControllerInfo(name)))
        self.needs = CacheNeeds.of(self.controller_registry, self.revisions)
        self.publish = self.store.cache_needs.publisher(self.needs)

    def _survey(self):
        self.publish()
        snapshot = super()._survey()
        own = [one for one in snapshot.sub_queues if one.revision == self.name]
        return dataclasses.replace(snapshot, sub_queues=own)


class Rollout:
    """`apps` gives the App of "old" and of "new". Only the revision `watcher` watches."""

    def __init__(self, installation, apps, watcher, **registration):
        self.installation = installation
        self.store = installation.store
        self.apis = [installation[cluster] for cluster in CLUSTERS.values()]
        self.old, self.new = (Revision(installation, name, apps(name)) for name in CLUSTERS)
        self.workers = [self.old, self.new]
        self.watcher = getattr(self, watcher)
        self.outcomes = []
        installation.register("edge1", **registration)
        self.route()
        self.step()
        self.watcher.start_watcher()

    def route(self):
        canary = dict.fromkeys(self.old.revisions, "") | self.new.revisions
        halfway = Routes(self.old.revisions, {"new": Detour(canary, {"edge1": 0})})
        assert self.store.routing.replace(halfway, before=self.store.routing.text())

    def step(self):
        outcomes = [outcome for worker in self.workers for outcome in worker.step()]
        self.outcomes += outcomes
        return outcomes

    def run_until(self, check):
        eventually(lambda: (self.step(), check())[1], f"line {check.__code__.co_firstlineno}", timeout=4)

    def drain(self):
        while self.step():
            pass

    def caches(self, cluster, kind):
        return [state for state in self.store.caches.states(cluster) if state.kind.endswith(f"/{kind.kind}")]

    def close(self):
        for revision in self.old, self.new:
            revision.close()
