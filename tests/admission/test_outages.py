"""Admission while Redis, a watcher, a replica or the whole webhook is gone."""

import signal

import pytest
from admission.harness import APP, Balancer, Load
from kubernetes.client import ApiException, CoreV1Api
from support.api import CONFIG_MAP, SECRET, WIDGET, manifest
from support.installation import eventually
from support.kube.fault_proxy import reset
from support.proxy import Proxy

from wireloom import ApiError, Client
from wireloom.local.ports import free_port


def test_reads_are_live_without_a_watcher_or_redis_and_the_rest_goes_on(guarded, redis_server):
    with Proxy(redis_server.port) as redis:
        url = redis_server.url.replace(f":{redis_server.port}", f":{redis.port}")
        watcher, webhook = guarded.start("watcher", APP), guarded.start("webhook", APP, redis=url)
        guarded.wait_guarded("mgmt", "edge1")
        guarded.wait_ready("mgmt", "edge1")

        watcher.stop()
        assert guarded.widget("mgmt", "unwatched").ok
        eventually(lambda: guarded.unique("edge1", "unwatched").message == "unwatched is in use in mgmt")

        redis.freeze()
        assert guarded.widget("mgmt", "during").ok
        assert guarded.widget("edge1", "large", 49).code == 403
        assert guarded.unique("edge1", "during").message == "during is in use in mgmt"
        assert guarded.unique("edge1", "free").ok

    webhook.stop()
    guarded.start("webhook", APP, redis=url)
    guarded.wait_guarded("edge1")
    assert "gave no verdict" in guarded.unique("edge1", "during").message, "unknown is not absent"
    assert (
        guarded.run_code("deny(bool(ctx.list(CONFIG_MAP, labels='none')))", cluster="mgmt").message == "False"
    )


def test_a_silent_member_is_answered_for_by_its_cache_or_fails_a_lookup(guarded, proxy):
    guarded["mgmt"].delete(SECRET, "edge1-kubeconfig")
    proxy.register(guarded)
    guarded.start("watcher", APP), guarded.start("webhook", APP)
    guarded.wait_guarded("mgmt", "edge1")
    assert guarded.widget("edge1", "there").ok
    eventually(lambda: guarded.unique("mgmt", "there").code == 403)

    proxy.spoil("", reset, times=10**6)
    proxy.cut("")
    assert guarded.unique("mgmt", "there").message == "there is in use in edge1"

    with guarded.store.connection.commands() as redis:
        redis.delete(*redis.scan_iter(f"{guarded.name}:v1:state:*Widget:edge1"))
    assert "it failed with Unreachable" in guarded.unique("mgmt", "there").message
    partial = "deny(len(ctx.lookup(by_name, 'there', partial=True)))"
    assert guarded.run_code(partial, cluster="mgmt").message == "0"


def test_a_dead_webhook_blocks_neither_system_namespaces_nor_a_write_about_finalizers(guarded):
    def finalized(name, **metadata):
        metadata |= {"finalizers": ["example.com/a", "example.com/b"]}
        return guarded.create("edge1", WIDGET, name, metadata=metadata, spec={"size": 1}).body

    live, going = finalized("live", annotations={"wireloom.io/w-children": "x"}), finalized("going")
    guarded.send("edge1", "DELETE", going)
    everywhere = guarded.folder / "everywhere.py"
    everywhere.write_text(
        f"from wireloom import App, Kind\napp = App()\n"
        f"@app.validate(Kind('v1', 'ConfigMap'), labels={guarded.name!r})\ndef all(ctx, request): ...\n"
        "@app.controller(Kind('example.com/v1', 'Widget'))\ndef widget(ctx, key): ...\n"
        "widget.finalizer('example.com/ours')(lambda ctx, key: None)\n"
    )
    guarded.start("watcher", APP)
    webhook = guarded.start("webhook", APP, str(everywhere))
    guarded.wait_guarded("mgmt", "edge1")
    webhook.kill()

    def config_map(cluster, namespace):
        marks = {"labels": {guarded.name: ""}}
        return guarded.create(cluster, CONFIG_MAP, "c", namespace=namespace, metadata=marks, dry_run=True)

    assert "failed calling webhook" in config_map("edge1", "default").message
    with pytest.raises(ApiError, match=r"/edge1/\w+/\[redacted\]\?timeout"):  # A run's error goes to Redis.
        guarded["edge1"].client.create(manifest(WIDGET, "w", guarded.work, spec={"size": 1}), manager="test")
    with Client(guarded.servers["edge1"].kubeconfig) as client, pytest.raises(ApiException, match="redacted"):
        CoreV1Api(client.api_client()).create_namespaced_config_map(
            "default", {"metadata": {"name": "c", "labels": {guarded.name: ""}}}
        )
    assert config_map("edge1", "kube-system").ok
    assert config_map("mgmt", guarded.namespace).ok
    assert not config_map("edge1", guarded.namespace).ok, "a member's namespace of that name is not ours"

    def edit(obj, finalizers, spec=None, **metadata):
        patch = {"metadata": {"finalizers": finalizers, **metadata}, "spec": spec or {}}
        return guarded.send("edge1", "PATCH", obj, patch, dry_run=True).ok

    assert edit(live, ["example.com/a"])
    assert edit(live, None, annotations={"wireloom.io/w-children": None})
    assert edit(live, [*live["metadata"]["finalizers"], "example.com/ours"])
    assert edit(live, live["metadata"]["finalizers"], annotations={"wireloom.io/w-children": "y"})
    assert not edit(live, live["metadata"]["finalizers"])
    assert not edit(live, ["example.com/ours"], {"size": 49})
    assert not edit(live, None, annotations={"wireloom.io/promote": "2"})
    assert edit(going, None, {"size": 49})
    assert not edit(live, None, {"size": 49})
    assert not edit(live, None, labels={"tier": "gold"})
    assert not edit(live, None, annotations={"note": "x"})
    assert not edit(live, ["example.com/a", "example.com/c"])
    assert not edit(going, going["metadata"]["finalizers"], {"size": 2})


@pytest.mark.system
def test_replicas_are_killed_and_stopped_under_load(guarded):
    ports = [free_port() for _ in range(3)]
    with Balancer(ports) as balancer:
        guarded.options["webhook_url"] = f"https://127.0.0.1:{balancer.port}"
        guarded.start("watcher", APP)
        probed = {"health_probe_bind_address": f"127.0.0.1:{free_port()}", "grace_period": 4}
        replicas = [
            guarded.start("webhook", APP, webhook_bind_address=f"127.0.0.1:{port}", **options)
            for port, options in zip(ports, [{}, probed, {}], strict=True)
        ]
        guarded.wait_replicas(3)
        guarded.wait_guarded("edge1")
        eventually(
            lambda: len({tuple(one.authorities) for one in guarded.store.webhook_replicas.alive()}) == 1
        )

        with Load(guarded, writers=4) as load:
            balancer.ports = ports[:1]
            balancer.drop()
            load.wait_for_more()
            balancer.ports, load.dropped = ports[:2], []
            replicas[0].kill()
            load.wait_for_more()
            in_flight, load.dropped = load.dropped, []

            replicas[1].send_signal(signal.SIGTERM)
            balancer.ports = ports[2:]
            eventually(lambda: not replicas[1].running)
            load.wait_for_more()

    assert load.wrong == []
    assert len(in_flight) <= 12, "only what the dead replica's connections carried"
    assert (load.dropped, replicas[1].returncode) == ([], 0)
