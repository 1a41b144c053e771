"""Several releases of one operator in this process, behind the real routes, manager and Lease."""

import itertools
from collections import defaultdict

from support.api import CONFIG_MAP, WIDGET
from support.rig import Rig
from wireloom.scheduler.loop import Scheduler

from wireloom import App
from wireloom.api.cache_specs import cache_ids
from wireloom.installation.rollouts.manager import RolloutManager
from wireloom.observability.situation import Situation
from wireloom.store.membership.heartbeats import ControllerInfo, Heartbeat, Profile
from wireloom.store.workqueue.allowances import Allowance

CANARY, STAGING = {"ring": "canary"}, {"ring": "staging"}


class Releases(Rig):
    """edge1 is the canary, and edge2 is in the second stage. Each cluster has the Widget `w`.

    A release is named after its revision. `code[name](ctx, widget)` is what it does, beyond noting its run.
    `first` is the controller's name in v1.
    """

    def __init__(self, installation, stages=("ring=canary", "ring=staging"), *, first="widget", **options):
        self.code, self.runs, self._running = {}, [], None
        self.workers, self.sent = {}, []
        app = App()

        @app.controller(
            WIDGET,
            owns=[CONFIG_MAP],
            namespaces=[installation.namespace],
            previous_names={first} - {"widget"},
        )
        def widget(ctx, key):
            if obj := ctx.get(WIDGET, key):
                self.runs.append((self._running, key.cluster))
                return self.code.get(self._running, lambda *_: None)(ctx, obj)
            return None

        for name, labels in ("edge1", CANARY), ("edge2", STAGING):
            installation.register(name, labels=labels)
        for name in installation.servers:
            installation[name].widget("w")
        super().__init__(installation, app, **{"rollout_stage": stages, "rollout_bake": 0} | options)
        installation.wait_ready("edge1", "edge2")
        self.manager = RolloutManager(self.store, self.connections.home, self.settings, "manager")
        self._scheduler, self._sizes = Scheduler(self.store), itertools.count(2)
        self._scheduler._dispatcher = self
        self.deploy("v1", controller=first)
        self.proceed()
        self.runs.clear()

    def deploy(self, name, code=None, *, controller="widget", **settings):
        caches = list(cache_ids(self.controller("widget").kind).values())
        heartbeat = Heartbeat.here("worker", 4, {controller: ControllerInfo(name, caches)})
        own = self.settings.model_copy(update={"rollout_revision": name} | settings)
        renamed = self.controller("widget").previous_names if controller == "widget" else ()
        self.workers[name] = heartbeat, Profile.here(own, renamed)
        if code:
            self.code[name] = code

    def stop(self, name):
        self.store.heartbeats.leave(self.workers.pop(name)[0])

    def beat(self):
        for heartbeat, profile in self.workers.values():
            self.store.heartbeats.beat(heartbeat, profile=profile)

    def send(self, ticket, _items):
        self.sent.append(ticket)

    def dispatch(self):
        """The tickets of one step of a scheduler."""
        self.beat()
        self.sent = []
        self._scheduler.step()
        return self.sent

    def work(self):
        """Run all that is due, each batch on the release that its ticket names."""
        self.catch_up()
        while tickets := self.dispatch():
            for ticket in tickets:
                self._running = Allowance.of(ticket).revision or next(iter(self.workers))
                self.beat()
                batch = self.runtime.claim(
                    self.controller("widget"), ticket, self.workers[self._running][0].id
                )
                self._run(self.controller("widget"), batch)

    def proceed(self, rounds=8):
        """Enough rounds for a healthy release to pass every stage."""
        for _ in range(rounds):
            self.beat()
            self.manager.step()
            self.work()

    def retry_now(self):
        """In place of waiting for the failed keys' timers."""
        self.store.queue.wake(self.store.trials.failed_on(), "fresh", cause="timer")
        self.work()

    def edit(self, cluster):
        self.installation[cluster].patch(WIDGET, "w", {"spec": {"size": next(self._sizes)}})

    def where_ran(self):
        """By release, the clusters in which it has run since the last call."""
        found, self.runs = self.runs, []
        clusters = defaultdict(set)
        for release, cluster in found:
            clusters[release].add(cluster)
        return clusters

    def progress(self, name):
        return self.store.rollout_reports.read().rollouts[name]

    def standing(self, name):
        return self.progress(name).state, self.progress(name).stage

    def notes(self):
        self.beat()
        return " ".join(blocker.message for blocker in Situation(self.store).blockers)

    def command(self, *words):
        """The command waits until a manager has acted on it."""
        process = self.installation.start("rollout", *words)
        while process.running:
            self.beat()
            self.manager.step()
        return process.returncode, process.output()
