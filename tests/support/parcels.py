"""A fan-out for tests: a Parcel at home has a selector in `clusters`, and objects in `manifests`."""

import subprocess
from contextlib import contextmanager

from support.api import CONFIG_MAP, SECRET, Api, crd, manifest
from support.installation import eventually
from support.rig import Rig

from wireloom import App, Condition, Kind
from wireloom.inprocess.lag import registry_lag
from wireloom.local import find
from wireloom.model.apply_sets.inventory import inventory_kind

PARCEL = Kind("example.com/v1", "Parcel")
ACCOUNT = Kind("v1", "ServiceAccount")
CLAIM = Kind("v1", "PersistentVolumeClaim")
INVENTORY = inventory_kind([])
EU = {"region": "eu"}


def parcel_operator(body=None, *, owns=(Kind.ANY,), **options):
    """Its controller is `app.deliver`. Without a `body(ctx, parcel)` it applies all manifests."""
    app = App()

    @app.controller(PARCEL, fan_out=lambda parcel: parcel["spec"]["clusters"], owns=owns, **options)
    def deliver(ctx, key):
        if parcel := ctx.get(PARCEL, key):
            return (body or apply_all)(ctx, parcel)
        return None

    app.deliver = deliver
    return app


def apply_all(ctx, parcel):
    ctx.apply_all(parcel["spec"]["manifests"], owner=parcel, **parcel["spec"].get("options", {}))


class Parcels(Rig):
    """A rig whose members have the label region=eu."""

    def __init__(self, installation, app=None, *, members=("edge1", "edge2"), **options):
        installation["mgmt"].install(crd(PARCEL))
        self.home, self.namespace = installation["mgmt"], installation.namespace
        for member in members:
            installation.register(member, labels=EU)
        super().__init__(installation, app or parcel_operator(), **{"removal_grace": 0} | options)
        installation.wait_ready(*members)

    def catch_up(self):
        if self._ticker:
            eventually(lambda: not any(registry_lag(self)), "the list of clusters")
        super().catch_up()

    def config(self, name, **data):
        return manifest(CONFIG_MAP, name, self.namespace, data=data)

    def account(self, name):
        return manifest(ACCOUNT, name, self.namespace)

    def claim(self, name, **metadata):
        spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        return manifest(CLAIM, name, self.namespace, metadata=metadata, spec=spec)

    def put(self, *manifests, name="p", clusters="region=eu", **options):
        spec = {"clusters": clusters, "manifests": list(manifests), "options": options}
        if self.home.get(PARCEL, name):
            return self.home.patch(PARCEL, name, [{"op": "replace", "path": "/spec", "value": spec}])
        return self.home.create(PARCEL, name, spec=spec)

    def label(self, cluster, **labels):
        self.home.patch(SECRET, f"{cluster}-kubeconfig", {"metadata": {"labels": labels}})

    def names(self, cluster, *kinds):
        found = (
            one for kind in kinds or (CONFIG_MAP, ACCOUNT) for one in self.installation[cluster].list(kind)
        )
        return sorted(
            one["metadata"]["name"] for one in found if not one["metadata"].get("deletionTimestamp")
        )

    def inventories(self, cluster):
        return inventories_of(self.installation[cluster], self.namespace)

    def deliveries(self):
        """Settle, and return the cluster of each delivery key that ran, as often as it did."""
        return sorted(one.item.key.cluster for one in self.settle() if one.item.controller == "deliver")

    def status(self, name="p"):
        return self.home.get(PARCEL, name)["status"]["fanOut"]

    def counts(self, name="p"):
        return tuple(self.status(name)[field] for field in ("selected", "current", "failing", "removing"))

    def ready(self, name="p"):
        return Condition.of(self.home.get(PARCEL, name), "Ready")

    def lose_redis(self):
        self.empty_redis()
        self.start_watcher()
        self.installation.wait_ready("mgmt")


def inventories_of(api: Api, namespace):
    found = api.client.list(INVENTORY, "default", labels=INVENTORY.labels)
    return [one for one in found if f"/{namespace}/" in one["metadata"]["annotations"]["wireloom.io/owner"]]


@contextmanager
def leaving_no_inventory(installation):
    """Later tests' watchers would watch the kinds that one names."""
    try:
        yield
    finally:
        for process in installation.processes:  # A worker would make the inventories anew.
            process.kill()
        for name in installation.servers:
            for one in inventories_of(installation[name], installation.namespace):
                installation[name].delete(INVENTORY, one["metadata"]["name"], namespace="default")


def kubectl(server, *words):
    command = [
        find("kubectl"),
        "--kubeconfig",
        server.kubeconfig,
        "--cache-dir",
        server.kubeconfig.parent,
        *words,
    ]
    subprocess.run(command, check=True, capture_output=True)
