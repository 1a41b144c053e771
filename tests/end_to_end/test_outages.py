"""Servers that stop, restart or fall silent. Each test has its own."""

import pytest
from support.api import SECRET, WIDGET, WIDGET_CRD, Api
from support.installation import Installation, eventually
from support.proxy import Proxy
from support.runs import RECORDING, records

from wireloom import App, Key
from wireloom.local import ApiServer, RedisServer
from wireloom.store.broker.tasks import Dispatcher
from wireloom.store.work_items import WorkItem

pytestmark = pytest.mark.system


def ended(installation, cluster=None):
    return [one.seen for one in records(installation, "end") if cluster in (None, one.cluster)]


def register_through(installation, proxy):
    server = installation.servers["edge1"]
    kubeconfig = server.kubeconfig_for("admin").replace(f":{server.port}", f":{proxy.port}")
    installation["mgmt"].create(SECRET, "edge1-kubeconfig", stringData={"value": kubeconfig})
    installation.wait_ready("edge1")


@pytest.fixture
def proxy(servers):
    with Proxy(servers["edge1"].port) as started:
        yield started


def test_a_silent_watch_is_resumed_with_no_relist(installation, proxy):
    watcher, *_ = installation.start_all(RECORDING, watch_timeout=2)
    register_through(installation, proxy)
    proxy.freeze()
    installation["edge1"].widget("w")
    eventually(lambda: not installation.store.registry.health()["edge1"].ready)
    lists = watcher.output().count('"listed"')
    proxy.thaw()
    eventually(lambda: ended(installation))
    installation.wait_ready("edge1")
    assert watcher.output().count('"listed"') == lists > 0


def test_a_position_that_has_expired_is_relisted_and_what_vanished_is_reconciled(
    start_rig, installation, home
):
    app, seen = App(), []
    app.controller(WIDGET, name="c")(lambda ctx, key: seen.append((key.name, bool(ctx.get(WIDGET, key)))))
    rig = start_rig(app)
    home.widget("stays")
    home.widget("goes")
    rig.settle()
    rig.stop_watcher()
    home.delete(WIDGET, "goes")
    with rig.store.connection.commands() as redis:  # from before the server's history begins
        redis.hset(rig.store.connection.keys.state("example.com/v1/Widget", "mgmt"), "position", "1")
    rig.start_watcher()
    rig.settle()
    assert seen[2:] == [("goes", False)]


def test_keys_of_a_stopped_cluster_fail_fast_and_run_when_it_returns(
    servers_with_crds, redis_server, tmp_path
):
    with ApiServer(servers_with_crds.etcd, "edge1") as edge:
        Api(edge).install(WIDGET_CRD)
        fleet = {"mgmt": servers_with_crds["mgmt"], "edge1": edge}
        with Installation(fleet, redis_server.url, tmp_path) as installation:
            watcher = installation.start("watcher", RECORDING)
            installation["edge1"].widget("w", annotations={"do": "write"})
            installation.register("edge1")
            installation.wait_ready("edge1")
            edge.stop()
            installation.start("scheduler")
            installation.start("worker", RECORDING)
            eventually(lambda: "cluster edge1 does not answer" in installation.redis_dump())
            installation["mgmt"].widget("w")
            eventually(lambda: ended(installation, "mgmt"))
            assert "connection refused" in installation.store.registry.health()["edge1"].error

            edge.start()
            eventually(lambda: ended(installation, "edge1"))
            assert installation["edge1"].get(WIDGET, "w")["status"] == {"observedGeneration": 1}
            assert watcher.running


def test_after_redis_restarts_empty_every_object_is_reconciled_again(servers_with_crds, tmp_path):
    with RedisServer() as redis, Installation(servers_with_crds, redis.url, tmp_path) as installation:
        processes = installation.start_all(RECORDING)
        installation.register("edge1")
        installation["mgmt"].widget("w")
        installation["edge1"].widget("w")
        eventually(lambda: len(ended(installation)) == 2)
        redis.stop()
        redis.start()
        eventually(lambda: (ended(installation, "mgmt"), ended(installation, "edge1")) == (["1"] * 2,) * 2)
        assert all(process.running for process in processes)


def test_a_worker_that_holds_an_unacknowledged_message_survives_the_loss_of_redis(
    servers_with_crds, tmp_path
):
    with RedisServer() as redis, Installation(servers_with_crds, redis.url, tmp_path) as installation:
        *_, worker = installation.start_all(RECORDING, pool="threads", concurrency=1)
        installation["mgmt"].widget("w", annotations={"do": "wait"})
        eventually(lambda: records(installation))
        connection = installation.store.connection
        Dispatcher(connection).send("stale-ticket", [WorkItem("recording", Key("mgmt", "a", "b"))])
        with connection.commands() as client:
            eventually(lambda: not client.llen(connection.keys.celery + "recording"))
            assert not client.exists(connection.keys.celery + "unacked")  # there is nothing to restore
        redis.stop()
        eventually(lambda: "Connection to broker lost" in worker.output())
        (tmp_path / "go").touch()
        redis.start()
        installation["mgmt"].widget("later")
        eventually(lambda: records(installation, "end", "later") or not worker.running)
        assert worker.running


def test_a_redis_that_comes_back_from_a_snapshot_catches_up_with_no_relist(servers_with_crds, tmp_path):
    with RedisServer() as redis, Installation(servers_with_crds, redis.url, tmp_path) as installation:
        watcher, home = installation.start("watcher", RECORDING, watch_timeout=600), installation["mgmt"]
        installation.wait_ready("mgmt")
        with installation.store.connection.commands() as client:
            client.save()
        home.widget("since-the-snapshot")
        eventually(lambda: "since-the-snapshot" in installation.redis_dump())
        lists = watcher.output().count('"listed"')
        redis.stop()
        eventually(lambda: "waiting for Redis" in watcher.output())
        redis.start()
        eventually(lambda: "since-the-snapshot" in installation.redis_dump())
        assert watcher.output().count('"listed"') == lists > 0
