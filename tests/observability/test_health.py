"""Health checks, and how processes end."""

import os
import re
import signal
import socket
import sys
import urllib.error
import urllib.request

import pytest
from support.api import CONFIG_MAP, ROOT, WIDGET
from support.installation import Installation, eventually
from support.proxy import Proxy
from support.runs import RECORDING, records

from wireloom.local import Process, RedisServer
from wireloom.store.broker.celery_app import celery_app

STALLING = ROOT / "tests/apps/stalling.py"
PROBED = {"health_probe_bind_address": "127.0.0.1:0"}

# The parent of `run` answers the probes and loads no app, so STALLING cannot shorten its patience.
IMPATIENT_WIRELOOM = """
from wireloom.cli import main
from wireloom.installation import process_health

process_health.STALL = 4
main()
"""


def probe(process, path):
    port = eventually(lambda: re.search(r'"port":(\d+),"event":"serving health', process.output()))[1]
    try:
        reply = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            f"http://127.0.0.1:{port}{path}", timeout=30
        )
    except urllib.error.HTTPError as refusal:
        reply = refusal
    with reply:
        return reply.status, reply.read().decode()


def all_answer(processes, path, status):
    return all(probe(process, path)[0] == status for process in processes)


def ended(process):
    eventually(lambda: not process.running, f"{process.name} to end")
    return process.returncode


def test_without_redis_roles_are_healthy_but_not_ready(servers_with_crds, tmp_path):
    with RedisServer() as redis, Installation(servers_with_crds, redis.url, tmp_path) as installation:
        roles = installation.start_all(STALLING, **PROBED)
        eventually(lambda: all_answer(roles, "/readyz", 200))
        assert probe(roles[0], "/")[0] == 404
        redis.stop()
        for role in roles:  # which is longer than these may be silent and healthy
            eventually(lambda role=role: "has not reported to Redis" in probe(role, "/readyz")[1])
        eventually(lambda: all_answer(roles, "/healthz", 200))
        redis.start()
        eventually(lambda: all_answer(roles, "/readyz", 200))
        redis.stop()
        for role in roles:
            os.kill(role.pid, signal.SIGTERM)
        assert [ended(role) for role in roles] == [0, 0, 0]


@pytest.mark.system
def test_a_stuck_watcher_is_unhealthy_and_gives_up_its_clusters(installation):
    stuck, *_ = installation.start_all(STALLING, **PROBED)
    installation.register("edge1")
    installation.wait_ready("mgmt", "edge1")
    (installation.folder / "stall").write_text(str(stuck.pid))
    for cluster in "mgmt", "edge1":
        installation[cluster].widget("w")
        installation[cluster].create(CONFIG_MAP, "w")
    eventually(lambda: "watcher has made no progress" in probe(stuck, "/healthz")[1])
    installation.start("watcher", STALLING)
    eventually(lambda: {one.cluster for one in records(installation, "end")} == {"mgmt", "edge1"})
    (installation.folder / "stall").unlink()
    eventually(lambda: probe(stuck, "/healthz") == probe(stuck, "/readyz") == (200, "ok\n"))


@pytest.mark.system
def test_run_answers_for_all_of_its_roles(installation):
    command = [sys.executable, "-c", IMPATIENT_WIRELOOM, "run", RECORDING]
    run = Process("run", command, env=installation.environment(**PROBED), log=installation.folder / "run.log")
    installation.processes.append(run)
    eventually(lambda: probe(run, "/readyz")[0] == 200)
    [scheduler] = [one.pid for one in installation.store.heartbeats.alive() if one.role == "scheduler"]
    os.kill(scheduler, signal.SIGSTOP)
    eventually(lambda: re.fullmatch(r"scheduler has made no progress for \d+ s\n", probe(run, "/healthz")[1]))
    os.kill(scheduler, signal.SIGCONT)
    eventually(lambda: probe(run, "/healthz")[0] == 200)
    run.stop()


@pytest.mark.parametrize("command", ["run", "scheduler"])
def test_a_port_that_is_taken_is_one_message(installation, command):
    with socket.create_server(("127.0.0.1", 0)) as other:
        done = installation.cli(command, health_probe_bind_address=f"127.0.0.1:{other.getsockname()[1]}")
    assert done.returncode == 1
    assert "change --health-probe-bind-address" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_worker_that_is_idle_beside_waiting_tasks_connects_again(installation, home):
    *_, worker = installation.start_all(RECORDING)
    with celery_app(installation.store.connection) as celery:
        eventually(lambda: celery.control.cancel_consumer("recording", reply=True, limit=1))
    home.widget("w")
    eventually(lambda: records(installation, "end"))
    assert "idle while tasks wait" in worker.output()


@pytest.mark.parametrize(("pool", "number"), [("prefork", signal.SIGTERM), ("threads", signal.SIGINT)])
def test_a_stopped_worker_finishes_its_key_and_starts_no_other(installation, home, pool, number):
    home.widget("w", annotations={"do": "wait"})
    *_, worker = installation.start_all(RECORDING, pool=pool, **PROBED)
    eventually(lambda: records(installation))
    os.kill(worker.pid, number)
    eventually(lambda: not installation.store.queue.snapshot().workers)
    assert (probe(worker, "/readyz"), probe(worker, "/healthz")[0]) == ((503, "worker is stopping\n"), 200)
    home.widget("later")
    eventually(lambda: "recording:mgmt/" + installation.namespace + "/later" in installation.redis_dump())
    (installation.folder / "go").touch()
    assert ended(worker) == 0
    assert [(one.event, one.name) for one in records(installation)] == [("start", "w"), ("end", "w")]
    assert not installation.store.queue.snapshot().tickets


@pytest.mark.parametrize("pool", ["prefork", "threads"])
@pytest.mark.system
def test_a_key_that_outlasts_the_grace_period_is_handed_back(installation, home, pool):
    home.widget("w", annotations={"do": "wait"})
    *_, first = installation.start_all(RECORDING, pool=pool, grace_period=4)
    eventually(lambda: records(installation))
    os.kill(first.pid, signal.SIGTERM)
    ended(first)
    assert "reconcile cut short" in first.output()
    assert not installation.store.queue.snapshot().tickets
    (installation.folder / "go").touch()
    second = installation.start("worker", RECORDING)
    assert [int(one.worker) for one in eventually(lambda: records(installation, "end"))] == [second.pid]


@pytest.mark.system
def test_a_worker_that_once_lost_its_broker_during_a_run_still_ends_cleanly(servers_with_crds, tmp_path):
    with RedisServer() as redis, Installation(servers_with_crds, redis.url, tmp_path) as installation:
        installation["mgmt"].widget("w", annotations={"do": "wait"})
        *_, worker = installation.start_all(RECORDING, grace_period=15)
        eventually(lambda: records(installation))
        redis.stop()
        eventually(lambda: "waiting for the broker" in worker.output())
        (tmp_path / "go").touch()
        redis.start()
        eventually(lambda: len(records(installation, "end")) > 1)
        os.kill(worker.pid, signal.SIGTERM)
        assert ended(worker) == 0


def test_a_key_that_keeps_the_interpreter_does_not_outlive_the_grace_period(installation, home):
    home.widget("w", annotations={"do": "hog"})
    *_, worker = installation.start_all(RECORDING, grace_period=2)
    eventually(lambda: records(installation))
    os.kill(worker.pid, signal.SIGTERM)
    ended(worker)
    home.patch(WIDGET, "w", {"metadata": {"annotations": None}})
    installation.start("worker", RECORDING)
    eventually(lambda: records(installation, "end"))


def test_roles_end_in_time_while_redis_is_silent(servers_with_crds, redis_server, tmp_path):
    with Proxy(redis_server.port) as proxy, Installation(servers_with_crds, redis_server.url, tmp_path) as it:
        url = redis_server.url.replace(f":{redis_server.port}", f":{proxy.port}")
        roles = it.start_all(RECORDING, redis=url, grace_period=1)
        proxy.freeze()
        for role in roles:
            os.kill(role.pid, signal.SIGTERM)
        assert all("Timeout (0:00:01)!" in role.output() for role in roles if ended(role))
        assert any(role.returncode for role in roles)


def test_a_role_that_is_still_starting_ends_at_once(installation, redis_server):
    with Proxy(redis_server.port) as proxy:
        proxy.freeze()
        url = redis_server.url.replace(f":{redis_server.port}", f":{proxy.port}")
        worker = installation.start("worker", RECORDING, redis=url, **PROBED)
        eventually(lambda: proxy.accepted)
        assert probe(worker, "/readyz") == (503, "worker is starting\n")
        worker.stop()
        assert worker.returncode == 0


def test_a_stopped_watcher_frees_its_clusters_at_once(installation):
    watcher = installation.start("watcher")
    installation.wait_ready("mgmt")
    watcher.stop()
    assert watcher.returncode == 0
    assert not installation.store.heartbeats.alive()
    assert not installation.store.locks.exchange().locks
