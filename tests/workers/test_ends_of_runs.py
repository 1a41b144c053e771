"""A key is released only once its code and its subprocesses have ended, and no sooner than it must be."""

import os
import signal
import sys
from pathlib import Path

import pytest
from support.api import CONFIG_MAP, ROOT, WIDGET
from support.installation import eventually
from support.proxy import Proxy
from support.runs import records

from wireloom.store.work_items import RUN_LEASE

APP = ROOT / "tests/apps/demanding.py"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux passes orphans to a subreaper")


@pytest.fixture(autouse=True)
def fifo(installation):
    os.mkfifo(path := installation.folder / "fifo")
    return path


def is_alive(pid):
    return Path("/proc", str(pid)).exists()


def failures(installation):
    store = installation.store
    stored = store.connection.hgetall(store.connection.keys.last_failures)
    return {item.rpartition("/")[2]: text for item, text in stored.items() if "failing" in text}


def start_neighbour(installation, home):
    home.create(CONFIG_MAP, "wait-neighbour")
    eventually(lambda: records(installation, "start", "wait-neighbour"))


@pytest.mark.system
def test_a_key_that_holds_the_gil_for_longer_than_a_lease_runs_once_and_writes(installation, home, fifo):
    *_, worker = installation.start_all(APP, concurrency=1, pool="threads")
    home.widget("hog-write")
    eventually(lambda: records(installation))
    began = installation.store.connection.now()
    home.create(CONFIG_MAP, "instant")
    eventually(lambda: records(installation, "end", "instant"))
    eventually(lambda: installation.store.connection.now() > began + RUN_LEASE + 0.5)
    assert [one.pid for one in installation.store.queue.snapshot().workers] == [worker.pid]
    fifo.write_text(".")
    eventually(lambda: home.get(WIDGET, "hog-write").get("status"))
    assert len(records(installation, "start", "hog-write")) == 1


@pytest.mark.parametrize("name", ["daemon-child", "daemon-hog", "daemon-crash"])
@pytest.mark.system
def test_a_retry_meets_no_subprocess_of_the_run_before(installation, home, name):
    installation.start_all(APP, concurrency=1, test_timeout=0.5)
    home.widget(name)
    eventually(lambda: len(records(installation, "start")) > 1)
    assert records(installation, "spawned")
    assert {one.seen for one in records(installation, "start")} == {"0"}
    assert ("its process died" if "crash" in name else "timed out") in failures(installation)[name]


def test_a_timeout_ends_the_runs_subprocess_and_not_that_of_its_neighbour(installation, home):
    installation.start_all(APP, concurrency=1, test_timeout=0.5)
    home.create(CONFIG_MAP, "child-neighbour")
    [theirs] = eventually(lambda: records(installation, "spawned"))
    home.widget("child")
    eventually(lambda: len(records(installation, "start", "child")) > 1)
    assert {one.seen for one in records(installation, "start")} == {"0"}
    assert is_alive(theirs.seen)
    assert failures(installation).keys() == {"child"}


def test_a_hung_key_waits_for_its_neighbour_while_new_keys_go_to_another_process(installation, home):
    *_, worker = installation.start_all(APP, concurrency=1, test_timeout=0.5)
    start_neighbour(installation, home)
    home.widget("wait-hung")
    eventually(lambda: "reconcile abandoned" in worker.output())
    [hung] = records(installation, "start", "wait-hung")

    def runs_elsewhere():
        home.create(CONFIG_MAP, f"instant-{os.urandom(4).hex()}")
        return any(one.worker != hung.worker for one in records(installation, "end"))

    eventually(runs_elsewhere)
    assert len(records(installation, "start", "wait-hung")) == 1
    (installation.folder / "go-wait-neighbour").touch()
    eventually(lambda: len(records(installation, "start", "wait-hung")) > 1)
    assert not is_alive(hung.worker)
    assert [one.event for one in records(installation, name="wait-neighbour")] == ["start", "end"]


def test_a_key_that_keeps_crashing_takes_its_neighbour_along_once_and_is_alone_to_blame(installation, home):
    installation.start_all(APP, concurrency=1)
    start_neighbour(installation, home)
    home.widget("crash")
    eventually(lambda: len(records(installation, "start", "crash")) > 2)
    eventually(lambda: len(records(installation, "start", "wait-neighbour")) == 2)
    assert failures(installation).keys() == {"crash"}


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_nothing_outlives_a_worker_that_is_killed(installation, home, send):
    *_, worker = installation.start_all(APP, concurrency=1)
    home.widget("daemon-hog")
    [daemon] = eventually(lambda: records(installation, "spawned"))
    send(worker.pid, signal.SIGKILL)
    eventually(lambda: not (is_alive(daemon.seen) or is_alive(daemon.worker)))


def test_nothing_outlives_a_worker_that_is_stopped(installation, home):
    *_, worker = installation.start_all(APP, concurrency=1, grace_period=2)
    home.widget("daemon-child")
    eventually(lambda: len(records(installation, "spawned")) == 2)
    os.kill(worker.pid, signal.SIGTERM)
    eventually(lambda: not worker.running)
    eventually(lambda: not any(is_alive(one.seen) for one in records(installation, "spawned")))


def test_a_run_whose_lease_is_taken_is_ended(installation, home):
    installation.start_all(APP, concurrency=1)
    home.widget("daemon-hog")
    [daemon] = eventually(lambda: records(installation, "spawned"))
    for ticket in installation.store.queue.tickets():
        installation.store.queue.expire(ticket, error="taken", known_dead=True)
    eventually(lambda: not (is_alive(daemon.seen) or is_alive(daemon.worker)))


@pytest.mark.system
def test_the_runs_of_a_frozen_worker_and_of_one_without_redis_end_before_their_retries(
    installation, home, redis_server
):
    names = ["daemon-hog-frozen", "daemon-hog-cut"]
    with Proxy(redis_server.port) as proxy:
        options = {"concurrency": 1, "threads": 1}
        *_, frozen = installation.start_all(APP, **options)
        home.widget(names[0])
        eventually(lambda: records(installation, "spawned", names[0]))
        url = redis_server.url.replace(f":{redis_server.port}", f":{proxy.port}")
        installation.start("worker", APP, redis=url, **options)
        home.widget(names[1])
        first_runs = eventually(lambda: len(found := records(installation, "spawned")) == 2 and found)
        os.kill(frozen.pid, signal.SIGSTOP)
        proxy.freeze()
        installation.start("worker", APP)
        eventually(lambda: len(records(installation, "start")) >= 4)
        assert {one.seen for one in records(installation, "start")} == {"0"}
        assert not any(is_alive(one.worker) for one in first_runs)
        os.kill(frozen.pid, signal.SIGCONT)
        proxy.thaw()
        eventually(lambda: len(installation.store.queue.snapshot().workers) == 3)
