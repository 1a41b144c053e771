"""Slow and silent clusters, rotated credentials and backlogs, beside a process for each role."""

import threading
from contextlib import ExitStack

import pytest
from support.api import SECRET, WIDGET
from support.installation import eventually
from support.kube import fault_proxy as faults
from support.kube.fault_proxy import ALWAYS, FaultProxy
from support.kube.mock import status
from support.proxy import Proxy
from support.runs import RECORDING, records

from wireloom import App, Key
from wireloom.local import wait_until
from wireloom.reconcile.run import CALL_TIMEOUT
from wireloom.store.work_items import WorkItem

WRITES = {"annotations": {"do": "write"}}


def finished(installation, cluster):
    return {one.name for one in records(installation, "end") if one.cluster == cluster}


def create_many(api, count):
    names = {f"w{number}" for number in range(count)}
    for name in names:
        api.widget(name, **WRITES)
    return names


def test_a_slow_cluster_with_many_keys_leaves_a_healthy_one_running(installation, home):
    with FaultProxy(installation.servers["edge1"]) as proxy:
        slow = proxy.spoil("^PATCH .*/widgets/", faults.delay(answer := threading.Event()), ALWAYS)
        names = create_many(installation["edge1"], 60)
        proxy.register(installation)
        *_, worker = installation.start_all(RECORDING, concurrency=4, pool="threads")
        eventually(lambda: slow.hits >= 3)
        at_home = create_many(home, 5)
        eventually(lambda: finished(installation, "mgmt") == at_home)
        assert not finished(installation, "edge1")
        answer.set()
        eventually(lambda: finished(installation, "edge1") == names)
        assert "reconcile failed" not in worker.output()


@pytest.mark.system
def test_two_silent_clusters_that_hold_every_slot_give_them_up_to_a_healthy_one(installation, home):
    edges = ("edge1", "edge2")
    with ExitStack() as stack:
        watcher, scheduler, worker = installation.start_all(RECORDING, concurrency=2, pool="threads")
        proxies = [stack.enter_context(Proxy(installation.servers[edge].port)) for edge in edges]
        for edge, proxy in zip(edges, proxies, strict=True):
            server = installation.servers[edge]
            kubeconfig = server.kubeconfig_for("admin").replace(f":{server.port}", f":{proxy.port}")
            home.create(SECRET, f"{edge}-kubeconfig", stringData={"value": kubeconfig})
            installation[edge].widget("warm", **WRITES)  # so that the worker has a connection to fall silent
        eventually(lambda: all(finished(installation, edge) for edge in edges))
        scheduler.stop()
        for edge in edges:
            names = create_many(installation[edge], 50) | {"warm"}
        eventually(lambda: sum(line.depth for line in installation.store.queue.snapshot().sub_queues) >= 100)
        for proxy in proxies:
            proxy.freeze()
        installation.start("scheduler")
        eventually(
            lambda: all(one.worker for one in tickets(installation)) and len(tickets(installation)) == 2
        )

        at_home = create_many(home, 5)
        wait_until(
            lambda: finished(installation, "mgmt") == at_home,
            timeout=CALL_TIMEOUT - 2,
            what="the healthy cluster's keys, before the silent calls time out",
        )
        eventually(lambda: installation.store.locks.exchange().tripped == set(edges))
        watcher.stop()
        assert watcher.returncode == 0
        assert [finished(installation, edge) for edge in edges] == [{"warm"}] * 2

        for proxy in proxies:
            proxy.thaw()
        installation.start("watcher", RECORDING)
        eventually(lambda: all(finished(installation, edge) == names for edge in edges))
        assert worker.running


def tickets(installation):
    return installation.store.queue.snapshot().tickets


def test_credentials_that_rotate_under_load_lose_no_key_and_keep_the_cache(installation, home):
    edge, server = installation["edge1"], installation.servers["edge1"]
    with FaultProxy(server) as proxy:
        proxy.register(installation)
        installation.start_all(RECORDING, concurrency=2, pool="threads")
        installation.wait_ready("edge1")
        names = create_many(edge, 10)
        for size in range(2, 12):
            if size == 6:
                rotated = proxy.kubeconfig_for("admin2")
                home.patch(SECRET, "edge1-kubeconfig", {"stringData": {"value": rotated}})
                proxy.spoil("", refusing_all_but(rotated), ALWAYS)
                proxy.cut("watch=true")
            for name in names:
                edge.patch(WIDGET, name, {"spec": {"size": size}})
        eventually(lambda: all(one.get("status") == {"observedGeneration": 11} for one in edge.list(WIDGET)))
        assert len(proxy.requests(r"/widgets\?limit=500")) == 1


def refusing_all_but(kubeconfig):
    def check(handler):
        is_current = handler.headers["Authorization"].removeprefix("Bearer ") in kubeconfig
        (faults.relay if is_current else status(401, "Unauthorized"))(handler)

    return check


def test_a_change_passes_a_backlog_which_still_finishes_under_constant_change(start_rig, installation, home):
    app, order = App(), []
    app.controller(WIDGET, name="c")(lambda ctx, key: order.append(key.name))
    rig = start_rig(app)
    rig.settle()
    backlog = {f"old{number}" for number in range(10_000)}
    work_items = (WorkItem("c", Key("mgmt", home.namespace, name)) for name in backlog)
    rig.store.queue.wake(work_items, "backlog", cause="resync")
    home.widget("new")
    rig.catch_up()
    rig.step()
    rig.step()  # one turn in five is the backlog's
    assert "new" in order

    backlog -= set(order)
    busy = [WorkItem("c", Key("mgmt", home.namespace, "new"))]
    for _ in range(len(backlog)):
        rig.store.queue.wake(busy, "fresh", cause="change")
        backlog -= {outcome.item.key.name for outcome in rig.step()}
        if not backlog:
            break
    assert not backlog
