"""When an unchanged manifest is sent again."""

import base64
import uuid

import pytest
from support.api import CONFIG_MAP, POD, SECRET, WIDGET, manifest
from support.installation import eventually
from support.kube.webhook import mutating_webhook
from support.rig import child_of, requests_served, widget_operator, writes_served

from wireloom import Kind

SERVICE = Kind("v1", "Service")
MIRRORED = "mirror.test/app:1"


def pod_of(obj):
    container = {"name": "main", "image": f"app:{obj['spec']['size']}"}
    return child_of(obj, POD, metadata={"labels": {"a": "ours"}}, spec={"containers": [container]})


def image(home):
    return home.get(POD, "w")["spec"]["containers"][0]["image"]


@pytest.fixture
def webhook(home, tmp_path):
    def rewrite(obj):
        if obj["kind"] == "Secret":
            return [{"op": "add", "path": "/data/token", "value": "cmVzb2x2ZWQ="}]
        return [{"op": "replace", "path": "/spec/containers/0/image", "value": MIRRORED}]

    def is_called():
        probe = manifest(SECRET, "probe", home.namespace, data={"a": ""})
        return "token" in home.client.create(probe, manager="test", dry_run=True)["data"]

    with mutating_webhook(home, tmp_path, ["pods", "secrets"], rewrite):
        eventually(is_called)
        yield
    home.delete(POD, "w")


@pytest.mark.usefixtures("webhook")
def test_what_a_webhook_rewrote_on_creation_stays_until_the_manifest_changes(start_rig, installation, home):
    def body(ctx, obj):
        ctx.apply(pod_of(obj), owner=obj)
        ctx.apply(child_of(obj, SECRET, stringData={"token": "vault:path"}), owner=obj)

    app, seen = widget_operator(body, owns=[POD, SECRET])
    rig = start_rig(app)
    home.widget("w")
    assert rig.errors() == []
    assert image(home) == MIRRORED

    def is_left_alone_after(change):
        change()
        runs, writes = len(seen), writes_served(home, ["pods", "secrets"])
        return not rig.errors() and len(seen) > runs and writes_served(home, ["pods", "secrets"]) == writes

    def lose_redis():
        rig.empty_redis()
        rig.start_watcher()
        installation.wait_ready("mgmt")

    assert is_left_alone_after(
        lambda: home.patch(POD, "w", {"status": {"phase": "Running"}}, subresource="status")
    )
    assert is_left_alone_after(lambda: home.patch(POD, "w", {"metadata": {"labels": {"b": "theirs"}}}))
    assert is_left_alone_after(lose_redis)
    assert (image(home), home.get(SECRET, "w")["data"]) == (MIRRORED, {"token": "cmVzb2x2ZWQ="})

    home.patch(WIDGET, "w", {"spec": {"size": 2}})
    assert rig.errors() == []
    assert image(home) == "app:2"


def test_a_secret_that_a_webhook_rewrites_anew_each_time_is_sent_only_when_it_changes(
    start_rig, installation, home, tmp_path
):
    def seal(obj):
        sealed = base64.b64decode(obj["data"]["token"]) + b" sealed " + uuid.uuid4().hex.encode()
        return [{"op": "add", "path": "/data/token", "value": base64.b64encode(sealed).decode()}]

    def body(ctx, obj):
        ctx.apply(child_of(obj, SECRET, stringData={"token": f"hush{obj['spec']['size']}"}), owner=obj)

    def token():
        return base64.b64decode(home.get(SECRET, "w")["data"]["token"]).decode()

    probe = manifest(SECRET, "probe", home.namespace, data={"token": ""})
    with mutating_webhook(home, tmp_path, ["secrets"], seal, ["CREATE", "UPDATE"]):
        eventually(lambda: home.client.create(probe, manager="test", dry_run=True)["data"]["token"])
        rig = start_rig(widget_operator(body, owns=[SECRET])[0])
        home.widget("w")
        assert rig.errors() == []
        first = token()
        home.patch(WIDGET, "w", {"metadata": {"labels": {"a": "b"}}})
        assert (rig.ran(), token()) == (["w"], first)
        home.patch(WIDGET, "w", {"spec": {"size": 2}})
        assert rig.errors() == []
        assert token().startswith("hush2 sealed")
    assert "hush" not in installation.redis_dump()


@pytest.fixture
def service(start_rig, home):
    def body(ctx, obj):
        spec = {"clusterIP": "None", "selector": {"a": "b"}, "ports": [{"name": "web", "port": 80}]}
        ctx.apply(child_of(obj, SERVICE, metadata={"labels": {"a": "b"}}, spec=spec), owner=obj, force=True)

    rig = start_rig(widget_operator(body, owns=[SERVICE])[0])
    home.widget("w")
    rig.settle()
    yield rig
    home.delete(SERVICE, "w")


def test_a_new_status_costs_no_request_and_anothers_list_item_no_write(service, home):
    def requests():
        return requests_served(home, ["GET", "APPLY"], ["services"]), writes_served(home, ["services"])

    ready = {
        "type": "A",
        "status": "True",
        "reason": "A",
        "message": "",
        "lastTransitionTime": "2020-01-01T00:00:00Z",
    }
    home.patch(SERVICE, "w", {"status": {"conditions": [ready]}}, subresource="status")
    before = requests()
    assert service.ran() == ["w"]
    assert requests() == before

    home.patch(SERVICE, "w", [{"op": "add", "path": "/spec/ports/-", "value": {"name": "more", "port": 81}}])
    _, writes = requests()
    assert service.ran() == ["w"]
    assert requests()[1] == writes


@pytest.mark.parametrize(
    "drift",
    [
        {"metadata": {"labels": None}},
        {"spec": {"selector": {"extra": "key"}}},
        {"spec": {"ports": [{"name": "renamed", "port": 80}]}},
    ],
)
def test_a_field_of_ours_that_has_drifted_is_put_back(service, home, drift):
    before = home.get(SERVICE, "w")
    home.patch(SERVICE, "w", drift)
    assert service.errors() == []
    after = home.get(SERVICE, "w")
    assert (after["spec"], after["metadata"]["labels"]) == (before["spec"], before["metadata"]["labels"])


def test_a_value_that_the_server_only_normalises_leaves_no_annotation(start_rig, home):
    quota = Kind("v1", "ResourceQuota")
    app, seen = widget_operator(
        lambda ctx, obj: ctx.apply(child_of(obj, quota, spec={"hard": {"cpu": "0.5"}})), writes=[quota]
    )
    rig = start_rig(app)
    home.widget("w")
    assert rig.errors() == []
    assert (seen[0]["spec"], "annotations" in seen[0]["metadata"]) == ({"hard": {"cpu": "500m"}}, False)


def test_a_create_in_one_run_and_an_apply_in_the_next(start_rig, home):
    def body(ctx, obj):
        child = child_of(obj, data={"size": str(obj["spec"]["size"])})
        return (ctx.apply if ctx.get(CONFIG_MAP, "w") else ctx.create)(child, owner=obj)

    rig = start_rig(widget_operator(body, owns=[CONFIG_MAP])[0])
    home.widget("w")
    rig.settle()
    home.patch(WIDGET, "w", {"spec": {"size": 2}})
    assert rig.errors() == []
    assert home.get(CONFIG_MAP, "w")["data"] == {"size": "2"}
