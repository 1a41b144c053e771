"""A Redis that is full or flushed, and a broker that loses messages and connections."""

import os
import signal
import time

import pytest
from support.api import ROOT, WIDGET
from support.installation import Installation, eventually
from support.proxy import Proxy
from support.runs import is_idle, records
from support.store.bench import Bench, widget
from support.store.redis_servers import TunedRedis, socket_url

from wireloom.store.errors import StoreUnavailable
from wireloom.store.work_items import RUN_LEASE

pytestmark = pytest.mark.servers

APP = ROOT / "tests/apps/redis_widgets.py"


@pytest.fixture
def server():
    with TunedRedis() as started:
        yield started


@pytest.fixture
def installation(servers_with_crds, server, tmp_path):
    with Installation(servers_with_crds, server.url, tmp_path) as started:
        yield started


def having_seen(installation, size):
    return {one.name for one in records(installation, "end") if one.seen == str(size)}


def test_a_full_redis_applies_a_step_whole_or_not_at_all(server):
    bench = Bench(server.url)
    bench.list(1)
    server.admin.config_set("maxmemory", server.admin.info()["used_memory"] + 1_000_000)
    batches = [[widget(f"w{step}-{number}", step) for number in range(200)] for step in range(2, 100)]
    stored = []

    def fill():
        for batch in batches:
            changes = [bench.cache.stored("mgmt", obj) for obj in batch]
            bench.writer.commit(changes, batch[0]["metadata"]["resourceVersion"])
            stored.extend(obj["metadata"]["name"] for obj in batch)

    with pytest.raises(StoreUnavailable, match="is full: raise its maxmemory"):
        fill()
    bench.store.heartbeats.beat(bench.watcher)
    server.admin.config_set("maxmemory", 0)
    bench.open_writer()
    assert bench.checkpoint.resource_version == str(max(bench.versions().values()))
    assert sorted(bench.versions()) == sorted(stored)
    assert bench.drain() == sorted(f"c:{name}" for name in stored)


def test_processes_outlast_a_full_redis_and_then_converge(installation, server, home):
    watcher, scheduler, worker = installation.start_all(APP, concurrency=1)
    home.widget("old")
    eventually(lambda: having_seen(installation, 1))
    server.admin.config_set("maxmemory", 1)
    server.admin.client_kill_filter(_type="normal")  # so that Celery must declare its queues again
    home.patch(WIDGET, "old", {"spec": {"size": 2}})
    home.widget("new", 2)
    eventually(lambda: all("is full: raise its maxmemory" in one.output() for one in (watcher, scheduler)))
    eventually(lambda: "maxmemory" in worker.output())
    server.admin.config_set("maxmemory", 0)
    eventually(lambda: having_seen(installation, 2) == {"old", "new"})
    assert all(one.running for one in installation.processes)
    assert not records(installation, "absent")


def test_no_live_object_is_seen_as_absent_while_redis_is_flushed_under_load(installation, server, home):
    names = {"lister", *(f"w{number}" for number in range(40))}
    for name in names:
        home.widget(name)
    installation.start_all(APP, concurrency=2)
    for size in (2, 3, 4):
        eventually(lambda: records(installation))
        for count, name in enumerate(sorted(names)):
            home.patch(WIDGET, name, {"spec": {"size": size}})
            if count == 20:
                eventually(lambda size=size: having_seen(installation, size))
                server.admin.flushall()
                installation.store.queue.open_now()  # so that keys run while the caches fill
    eventually(lambda: having_seen(installation, 4) == names)
    assert not records(installation, "absent")


@pytest.mark.system
def test_a_long_delay_runs_once_and_survives_the_death_of_every_worker(installation, server, home):
    *_, worker = installation.start_all(APP, concurrency=1)
    home.widget("w", annotations={"again": str(RUN_LEASE + 1)})
    due = eventually(lambda: records(installation) and installation.store.queue.snapshot().next_timer)
    assert not server.admin.exists(installation.store.connection.keys.celery + "sizes")
    worker.kill()
    installation.start("worker", APP, concurrency=2)
    eventually(lambda: len(records(installation)) > 1 and is_idle(installation), timeout=60)
    snapshot = installation.store.queue.snapshot()
    assert (len(records(installation)), snapshot.now >= due, snapshot.next_timer) == (2, True, None)


@pytest.mark.system
def test_work_resumes_after_a_purged_queue_and_a_half_open_consumer(installation, server, home, tmp_path):
    """The worker consumes from a server that falls silent, by a name that then leads to the right one."""
    name, queue = tmp_path / "broker", installation.store.connection.keys.celery + "sizes"
    with TunedRedis() as silent:
        name.symlink_to(silent.socket)
        worker = installation.start("worker", APP, concurrency=1, broker=socket_url(name))
        installation.wait_alive(worker, installation.start("watcher", APP), installation.start("scheduler"))
        home.widget("w")
        eventually(lambda: server.admin.delete(queue), "a message to purge")
        os.kill(silent.process.pid, signal.SIGSTOP)
        try:
            name.unlink()
            name.symlink_to(server.socket)
            eventually(lambda: having_seen(installation, 1), timeout=90)
        finally:
            silent.process.kill()
    assert worker.running


def test_work_resumes_after_connections_are_dropped_again_and_again(installation, server, home):
    with Proxy(server.port) as proxy:
        url = server.url.replace(f":{server.port}", f":{proxy.port}")
        processes = installation.start_all(APP, concurrency=1, redis=url)
        for number in range(6):
            home.widget(f"w{number}")
            proxy.drop()
            time.sleep(0.5)
        eventually(lambda: len(having_seen(installation, 1)) == 6, timeout=60)
        assert all(one.running for one in processes)
