"""`ctx.api_client()` and `ctx.kubeconfig()` keep a run's guarantees, and are no way round its limits."""

import asyncio
import base64
import os
import time
from contextlib import suppress

import pytest
from apps import official
from kubernetes import client as k8s
from structlog.testing import capture_logs
from support.api import CONFIG_MAP, ROOT, SECRET, WIDGET, crd, manifest
from support.kube import fault_proxy as faults
from support.kube.configs import PLANTED
from support.rig import widget_operator

from wireloom import App, Key, Kind, Unreachable, WireloomError
from wireloom.model.events import EVENT
from wireloom.store.work_items import WorkItem
from wireloom.store.workqueue.dispatch_gates import DispatchGates

DEPLOYMENT = Kind("apps/v1", "Deployment")
ACCOUNT = Kind("v1", "ServiceAccount")


def core_of(cluster):
    return k8s.CoreV1Api(cluster.api_client())


def deployment(api):
    containers = [{"name": "main", "image": "web:1"}, {"name": "side", "image": "side:1"}]
    template = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": containers}}
    api.create(DEPLOYMENT, "web", spec={"selector": {"matchLabels": {"a": "b"}}, "template": template})


def run(rig, api):
    return rig.run(WorkItem("widget", Key(api.server.name, api.namespace, "w")))


def test_later_runs_see_its_writes_while_the_watch_lags(start_rig, home):
    steps, ns = [], home.namespace

    def body(ctx, obj):
        with suppress(IndexError):
            return steps.pop()(ctx)
        maps = {one["metadata"]["name"]: one.get("data") for one in ctx.list(CONFIG_MAP, namespace=ns)}
        return maps, ctx.get(DEPLOYMENT, "web")["spec"]["replicas"]

    def write(ctx):
        core = core_of(ctx)
        core.create_namespaced_config_map(ns, {"metadata": {"name": "new"}})
        core.patch_namespaced_config_map("patched", ns, {"data": {"a": "b"}})
        core.delete_namespaced_config_map("deleted", ns)
        core.delete_collection_namespaced_config_map(ns, label_selector="doomed")
        k8s.AppsV1Api(ctx.api_client()).patch_namespaced_deployment_scale(
            "web", ns, {"spec": {"replicas": 4}}
        )

    for name, labels in ("patched", None), ("deleted", None), ("doomed", {"doomed": "yes"}):
        home.create(CONFIG_MAP, name, metadata={"labels": labels})
    deployment(home)
    home.widget("w")
    app, seen = widget_operator(body, reads=[CONFIG_MAP, DEPLOYMENT])
    rig = start_rig(app)
    rig.catch_up()
    rig.stop_watcher()
    steps.append(write)
    assert run(rig, home).last_failure is None
    assert run(rig, home).usage.calls == ()
    assert seen[-1] == ({"new": None, "patched": {"a": "b"}}, 4)


def test_a_write_with_no_reply_is_read_from_the_server(installation, start_rig, proxy, edge):
    def body(ctx, obj):
        with pytest.raises(Unreachable):
            core_of(ctx).create_namespaced_config_map(edge.namespace, {"metadata": {"name": "c"}})

    app, _ = widget_operator(body, owns=[CONFIG_MAP])
    proxy.register(installation)
    edge.widget("w")
    rig = start_rig(app)
    installation.wait_ready("edge1")
    rig.catch_up()
    proxy.spoil("^POST .*/configmaps", faults.lose_reply)
    outcome = run(rig, edge)
    assert (outcome.last_failure, outcome.suspect) == (None, True)
    assert f"{edge.namespace}/c" in outcome.memo["doubts"]


def test_its_reads_wake_nothing_and_it_ends_with_its_run(start_rig, home):
    def body(ctx, obj):
        core_of(ctx).read_namespaced_config_map("c", home.namespace)
        return ctx

    app, seen = widget_operator(body, reads=[CONFIG_MAP])
    home.create(CONFIG_MAP, "c")
    home.widget("w")
    rig = start_rig(app)
    assert rig.ran() == ["w"]
    home.patch(CONFIG_MAP, "c", {"data": {"a": "b"}})
    assert rig.ran() == []
    late = core_of(seen[0])
    with pytest.raises(WireloomError, match="has ended"):
        late.delete_namespaced_config_map("c", home.namespace)
    with pytest.raises(WireloomError, match="has ended"), seen[0].kubeconfig():
        pass
    assert home.get(CONFIG_MAP, "c")


def test_a_pause_and_the_request_budget_park_the_key(installation, start_rig, home):
    def body(ctx, obj):
        with suppress(Exception):
            core_of(ctx.cluster("edge1")).list_namespaced_config_map(home.namespace)

    home.widget("w")
    rig = start_rig(widget_operator(body)[0], members=["edge1"])
    rig.catch_up()
    assert run(rig, home).last_failure is None
    rig.runtime.request_rate = 0.1
    errors = [failure.error for _ in range(3) if (failure := run(rig, home).last_failure)]
    assert errors[-1] == "cluster edge1 is at its --request-rate"
    DispatchGates(installation.store.connection).mirror_pauses({"cluster/edge1": "why not"}, before="")
    assert "cluster edge1 is paused" in run(rig, home).last_failure.error


def read_one(core, ns):
    return base64.b64decode(core.read_namespaced_secret("s", ns).data["password"]).decode()


def read_list(core, ns):
    core.list_namespaced_secret(ns, _preload_content=False)
    return PLANTED


def write_refused(core, ns):
    with suppress(k8s.ApiException):
        core.create_namespaced_secret(ns, {"metadata": {"name": "s"}, "stringData": {"a": "another-s3cret"}})
    return "another-s3cret"


def request_token(core, ns):
    return core.create_namespaced_service_account_token("a", ns, {"spec": {"audiences": ["x"]}}).status.token


@pytest.mark.parametrize("obtain", [read_one, read_list, write_refused, request_token])
def test_secret_values_stay_out_of_errors_events_and_redis(installation, start_rig, home, obtain):
    values = []

    def body(ctx, obj):
        values.append(obtain(core_of(ctx), home.namespace))
        ctx.event(obj, "Tried", f"with {values[0]}")
        raise ValueError(f"{values[0]} was refused")

    home.create(SECRET, "s", stringData={"password": PLANTED})
    home.create(ACCOUNT, "a")
    home.widget("w")
    rig = start_rig(widget_operator(body, reads=[SECRET])[0])
    rig.catch_up()
    assert run(rig, home).last_failure.error == "ValueError: [redacted] was refused"
    assert "with [redacted]" in [one["message"] for one in home.list(EVENT)]
    assert values[0] not in installation.redis_dump()


def test_the_events_and_conditions_that_it_writes_are_redacted(start_rig, home):
    ns, stored, text = home.namespace, [], f"refused {PLANTED}"
    condition = {"type": "Ready", "status": "False", "message": text}
    patches = [
        {"status": {"conditions": [condition]}},
        [{"op": "add", "path": "/status/conditions", "value": [condition]}],
        [{"op": "add", "path": "/status/conditions/0", "value": condition | {"type": "Other"}}],
        [{"op": "replace", "path": "/status/conditions/0/message", "value": text}],
    ]

    def body(ctx, obj):
        core_of(ctx).read_namespaced_secret("s", ns)
        event = {"metadata": {"name": "e"}, "involvedObject": {"namespace": ns}, "message": text}
        stored.append(core_of(ctx).create_namespaced_event(ns, event).message)
        for patch in patches:
            web = k8s.AppsV1Api(ctx.api_client()).patch_namespaced_deployment_status("web", ns, patch)
            stored.append(web.status.conditions[0].message)

    home.create(SECRET, "s", stringData={"password": PLANTED})
    deployment(home)
    home.widget("w")
    rig = start_rig(widget_operator(body)[0])
    rig.catch_up()
    assert run(rig, home).last_failure is None
    assert stored == ["refused [redacted]"] * 5


def test_a_kubeconfigs_credentials_stay_out_of_errors(start_rig, home):
    def body(ctx, obj):
        with ctx.kubeconfig() as path, open(path) as file:
            raise ValueError(next(line for line in file if "token" in line).strip())

    home.widget("w")
    rig = start_rig(widget_operator(body)[0])
    rig.catch_up()
    assert run(rig, home).last_failure.error == "ValueError: token: [redacted]"


@pytest.fixture
def assert_untouched(home):
    """What `apps/official.py` works on."""
    home.create(SECRET, "login", stringData={"password": PLANTED})
    home.create(CONFIG_MAP, "old", data={"dropped": "yes"})
    home.create(CONFIG_MAP, "doomed", metadata={"labels": {"doomed": "yes"}})
    home.create(ACCOUNT, "doomed")
    deployment(home)
    for name in ("writes", "scale", "proxy", "kubeconfig"):
        home.widget(name)

    def everything():
        return [home.list(kind) for kind in (CONFIG_MAP, ACCOUNT, DEPLOYMENT, WIDGET)]

    def check():
        assert everything() == before

    before = everything()
    return check


def test_read_only_logs_its_writes_and_parks_for_the_rest(start_rig, assert_untouched):
    rig = start_rig(official.app, read_only=True)
    with capture_logs() as logs:
        failures = {one.item.key.name: one.last_failure for one in rig.settle()}
    assert_untouched()
    assert failures.pop("writes") is None
    assert {
        name: (one.state, one.error.startswith("--read-only allows no")) for name, one in failures.items()
    } == (dict.fromkeys(("scale", "proxy", "kubeconfig"), ("parked", True)))
    said = {
        (one["event"][17:], one["kind"], one["object"].rpartition("/")[2]) for one in logs if "kind" in one
    }
    assert said == {
        ("create", "ConfigMap", "new"),
        ("change", "ConfigMap", "new"),
        ("change", "ConfigMap", "old"),
        ("delete", "ConfigMap", "doomed"),
        ("delete", "ServiceAccount", "doomed"),
        ("change", "Deployment", "web"),
        ("change", "Widget", "writes"),
    }


@pytest.mark.system
def test_a_plan_shows_its_writes_and_fails_for_the_rest(installation, assert_untouched):
    done = installation.cli("plan", ROOT / "tests/apps/official.py")
    assert_untouched()
    lines, text = done.stdout.splitlines(), done.stdout + done.stderr
    assert lines[-1] == "Plan for 4 keys: 1 to create, 3 to change, 2 to delete, 3 would fail.", text
    changed = {line[0] + line[1:].strip(" -") for line in lines if line[:2] in ("+ ", "- ")}
    assert changed >= {
        "+patched: 'yes'",
        "+replaced: 'yes'",
        "-dropped: 'yes'",
        "+replicas: 2",
        "+image: web:2",
    }
    assert not any("side" in line for line in changed)
    assert "+copy: (masked)" in changed
    assert "listed: new old" in text
    assert text.count("a plan allows no") >= 3


def test_only_cluster_lets_it_read_elsewhere_and_no_more(start_rig, home, edge):
    def body(ctx, obj):
        there = ctx.cluster("edge1")
        assert core_of(there).list_namespaced_config_map(edge.namespace).items
        with suppress(Exception):
            if obj["metadata"]["name"] == "kubeconfig":
                with there.kubeconfig():
                    return
            core_of(there).delete_namespaced_config_map("c", edge.namespace)

    edge.create(CONFIG_MAP, "c")
    home.widget("kubeconfig")
    home.widget("delete")
    rig = start_rig(widget_operator(body)[0], members=["edge1"], only_cluster="mgmt")
    assert rig.errors() == ["it would write to cluster edge1, which --only-cluster leaves out"] * 2
    assert edge.get(CONFIG_MAP, "c")


def test_only_namespace_parks_a_key_that_would_write_elsewhere(start_rig, home):
    def body(ctx, obj):
        for namespace in (home.namespace, "default"):
            with suppress(Exception):
                core_of(ctx).create_namespaced_config_map(namespace, {"metadata": {"name": home.namespace}})

    home.widget("w")
    rig = start_rig(widget_operator(body)[0], only_namespace=home.namespace)
    assert rig.errors() == [
        "it would POST /api/v1/namespaces/default/configmaps, which --only-namespace leaves out"
    ]
    assert home.get(CONFIG_MAP, home.namespace)
    assert home.get(CONFIG_MAP, home.namespace, namespace="default") is None


def test_an_async_reconciler_has_both(start_rig, home):
    app, seen = App(), []

    @app.controller(WIDGET)
    async def widget(ctx, key):
        seen.append((await asyncio.to_thread(core_of(ctx).read_namespace, key.namespace)).metadata.name)
        async with ctx.kubeconfig() as path:
            seen.append(os.path.exists(path))
        seen.append(os.path.exists(path))

    home.widget("w")
    assert start_rig(app).errors() == []
    assert seen == [home.namespace, True, False]


@pytest.mark.system
def test_assert_idempotent_minds_only_the_writes_that_change_something(wireloom_fleet):
    app, data = App(), [lambda: "same"]

    @app.controller(WIDGET, owns=[CONFIG_MAP])
    def widget(ctx, key):
        body = {"metadata": {"name": key.name}, "data": {"a": data[-1]()}}
        try:
            core_of(ctx).create_namespaced_config_map(key.namespace, body)
        except k8s.ApiException:
            core_of(ctx).patch_namespaced_config_map(key.name, key.namespace, body)

    fleet = wireloom_fleet(app, crds=[crd(WIDGET)])
    fleet.home.create(manifest(WIDGET, "w", "default"))
    fleet.assert_idempotent()
    data.append(lambda: str(time.monotonic_ns()))
    with pytest.raises(AssertionError, match="PATCH ConfigMap mgmt/default/w"):
        fleet.assert_idempotent()
