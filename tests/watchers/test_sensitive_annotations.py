"""Tools keep copies of a Secret in its annotations, so Redis gets only those that are known to be safe."""

import json

from support.api import POD, SECRET, WIDGET
from support.installation import eventually
from support.kube.fault_proxy import FaultProxy

from wireloom import App, Key
from wireloom.api.cache_specs import CacheSpec
from wireloom.inprocess.diffs import change_of

PLANTED = "cGxhbnRlZC1wYXlsb2Fk"
COPIES = {
    "kopf.zalando.org/last-handled-configuration": json.dumps({"data": {"password": PLANTED}}),
    "kapp.k14s.io/original": json.dumps({"data": {"password": PLANTED}}),
    "openshift.io/token-secret.value": PLANTED,
    "example.com/unheard-of": PLANTED,
}
SAFE = {"kubernetes.io/service-account.name": "builder"}


def test_redis_gets_no_copy_and_operators_see_every_annotation(start_rig, installation, home):
    app, seen = App(), []

    @app.index(SECRET)
    def by_widget(secret):
        return secret["metadata"].get("annotations", {}).get("example.com/widget")

    def named(key, secret):
        return [Key(key.cluster, key.namespace, name) for name in by_widget(secret)]

    @app.controller(WIDGET, watches=[(SECRET, named)], writes=[SECRET])
    def widget(ctx, key):
        for secret in ctx.list(SECRET, index=(by_widget, key.name)):
            seen.append(ctx.patch(secret, {"data": {"written": "eWVz"}})["metadata"]["annotations"])

    rig, annotations = start_rig(app), COPIES | SAFE | {"example.com/widget": "w"}
    home.create(SECRET, "login", metadata={"annotations": annotations}, data={"password": PLANTED})
    rig.settle()
    assert seen[0] == annotations
    assert PLANTED not in installation.redis_dump()
    [printed] = installation.cli_json("get", "secrets", "login", "-n", home.namespace)
    assert printed["metadata"]["annotations"] == SAFE


def test_a_shared_pod_loses_the_copy_of_its_environment_too(start_rig, installation, home):
    spec = {"containers": [{"name": "c", "image": "none", "env": [{"name": "KEY", "value": PLANTED}]}]}
    annotations = {"kapp.k14s.io/original": json.dumps({"spec": spec}), "nephio.org/wiring": "true"}
    home.create(POD, "copied", metadata={"annotations": annotations}, spec=spec)
    start_rig()
    [printed] = installation.cli_json("get", "pods", "copied")
    assert printed["metadata"]["annotations"] == {"nephio.org/wiring": "true"}
    assert PLANTED not in installation.redis_dump()


def test_what_an_earlier_release_stored_is_replaced_even_for_a_dead_cluster(
    start_rig, installation, monkeypatch
):
    def operator():
        app = App()
        app.controller(SECRET, name="c", namespaces=[installation.namespace])(lambda ctx, key: None)
        return app

    for cluster in "mgmt", "edge1":
        installation[cluster].create(SECRET, "login", metadata={"annotations": COPIES})
    with FaultProxy(installation.servers["edge1"]) as proxy, monkeypatch.context() as earlier:
        earlier.setattr(CacheSpec, "body", lambda _, obj: obj)
        earlier.setattr("wireloom.api.cache_specs._ENTRY_FORMAT", 1)
        proxy.register(installation)
        rig = start_rig(operator())
        installation.wait_ready("edge1")
        rig.stop_watcher()
    assert installation.redis_dump().count(PLANTED) == 2 * len(COPIES)
    start_rig(operator())
    eventually(lambda: PLANTED not in installation.redis_dump())


def test_a_plan_masks_the_copies():
    def secret(password):
        metadata = {"name": "login", "namespace": "a", "annotations": COPIES | SAFE}
        return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"password": password}}

    diff = "\n".join(change_of("mgmt", secret("cm90YXRlZA=="), None, kind=SECRET, secrets=[]).diff)
    assert PLANTED not in diff
    assert "builder" in diff
