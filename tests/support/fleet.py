"""Kubeconfig Secrets, the registry that follows from them, and an operator that looks through the views."""

import json
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

import yaml
from support.api import CONFIG_MAP, SECRET, Api
from support.installation import eventually

from wireloom import App, Kind, NotFound, Views
from wireloom.model.events import EVENT
from wireloom.reconcile.reconciler import singleton_key
from wireloom.store.reads import Parked
from wireloom.store.work_items import WorkItem

_RBAC = "rbac.authorization.k8s.io/v1"
LEASES = ("coordination.k8s.io", ["leases"], ["list", "create", "patch"])  # without which no watcher starts


def kubeconfig(server, user="admin", *, port=None, **login):
    """`port` is that of a proxy in front of the server."""
    config = yaml.safe_load(server.kubeconfig_for(user))
    config["users"][0]["user"].update(login)
    if port:
        config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{port}"
    return yaml.safe_dump(config)


def token_of(server, user="admin"):
    return yaml.safe_load(server.kubeconfig_for(user))["users"][0]["user"]["token"]


def argo_data(server, name):
    authority = yaml.safe_load(kubeconfig(server))["clusters"][0]["cluster"]["certificate-authority-data"]
    config = {"bearerToken": token_of(server), "tlsClientConfig": {"caData": authority}}
    return {"name": name, "server": server.url, "config": json.dumps(config)}


def grant(api, *rules):
    """Let the user "limited" use each (group, resources, verbs), until `api` is cleaned."""
    name = f"{api.namespace}-{'-'.join(rules[0][1])}"
    allowed = [{"apiGroups": [group], "resources": what, "verbs": verbs} for group, what, verbs in rules]
    api.create(Kind(_RBAC, "ClusterRole"), name, rules=allowed)
    api.create(
        Kind(_RBAC, "ClusterRoleBinding"),
        name,
        roleRef={"kind": "ClusterRole", "name": name},
        subjects=[{"kind": "User", "name": "limited"}],
    )


def outlive(obj):
    """Wait until what is created next counts as younger: timestamps are in whole seconds."""
    created = datetime.fromisoformat(obj["metadata"]["creationTimestamp"])
    eventually(lambda: datetime.now(UTC) >= created + timedelta(seconds=1))
    return obj


class Fleet:
    """An installation's registry, and the Secrets behind it."""

    def __init__(self, installation):
        self.installation = installation
        self.servers = installation.servers
        self.home = installation["mgmt"]
        self.registry = installation.store.registry

    def add(self, name, value, **metadata):
        return self.secret(f"{name}-kubeconfig", {"value": value}, **metadata)

    def secret(self, name, data, **metadata):
        return self.home.create(SECRET, name, metadata=metadata, stringData=data)

    def rotate(self, name, value):
        """Returns once the registry has the new version."""
        secret = self.home.patch(SECRET, f"{name}-kubeconfig", {"stringData": {"value": value}})
        self.member(name, lambda member: member.secret.version == secret["metadata"]["resourceVersion"])

    def remove(self, name):
        self.home.delete(SECRET, f"{name}-kubeconfig")
        eventually(lambda: not self.home.get(SECRET, f"{name}-kubeconfig"), f"{name}'s Secret to go")

    def metadata(self, name):
        return self.home.get(SECRET, f"{name}-kubeconfig")["metadata"]

    def names(self):
        return set(self.registry.members())

    def member(self, name, condition=lambda member: True):
        def found():
            member = self.registry.members().get(name)
            return member if member and condition(member) else None

        return eventually(found, f"member {name}")

    def error(self, name, containing=""):
        def found():
            health = self.registry.health().get(name)
            return health and not health.ready and containing in health.error and health.error

        return eventually(found, f"{name} to fail with {containing!r}")

    def rejection(self, secret):
        place = f"{self.home.namespace}/{secret}"
        found = eventually(lambda: [one for one in self.registry.rejections() if one.secret == place], place)
        return found[0]

    def event(self, secret, reason):
        def found():
            events = self.home.list(EVENT)
            return [e for e in events if (e["involvedObject"]["name"], e["reason"]) == (secret, reason)]

        return eventually(found, f"an Event {reason} on {secret}")[0]

    def cached(self, cluster, cache):
        return {obj["metadata"]["name"] for obj in self.installation.store.caches.objects(cluster, cache)}

    def called(self, cluster):
        found = self.installation[cluster].get(CONFIG_MAP, "clustername", namespace="default")
        return found and found["data"].get("clusterName")

    def is_synced(self):
        with suppress(Parked):
            return bool(self.installation.store.reader().members())
        return False


@contextmanager
def unnamed_fleet(installation):
    """Its clusters have no `clustername`, before and after: other tests share them."""

    def forget_names():
        for server in installation.servers.values():
            with suppress(NotFound), Api(server).client as client:
                client.delete(CONFIG_MAP, "default", "clustername")

    forget_names()
    try:
        yield Fleet(installation)
    finally:
        for process in installation.processes:
            process.kill()
        forget_names()


class Onlooker:
    """Asks the views one question. Only a tracked read makes it ask again, so waiting tests the tracking."""

    def __init__(self, start_rig, **options):
        self.answers = []
        self._question = lambda views: None
        app = App()

        @app.controller(singleton="fleet")
        def onlooker(ctx, key):
            self.answers.append(self._question(Views(ctx)))

        self.rig = start_rig(app, **options)

    def ask(self, question):
        self._question = question
        self.answers.clear()
        self.rig.store.queue.wake(
            [WorkItem("onlooker", singleton_key("onlooker", "mgmt"))], "fresh", cause="test"
        )
        return self

    def until(self, condition):
        def satisfied():
            self.rig.step()
            return self.answers and condition(self.answers[-1])

        try:
            eventually(satisfied, "the views to give that answer", timeout=15)
        finally:
            print("answers:", self.answers)
        return self.answers[-1]

    def present(self):
        return self.until(lambda answer: answer is not None)

    def absent(self):
        self.until(lambda answer: answer is None)
