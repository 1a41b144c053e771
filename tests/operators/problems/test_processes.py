"""The operator as it is deployed: a watcher, a scheduler and three workers, under the printed roles."""

import queue
import threading
import time
from contextlib import suppress
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
import yaml
from support.deployed import printed
from support.installation import Installation, eventually
from support.proxy import Proxy
from support.rig import requests_served
from support.runs import is_idle

from .contest import Contest, state

pytestmark = pytest.mark.system


class SlowRelay(Proxy):
    """Everything that the server says arrives `delay` seconds late."""

    delay = 0

    def _pump(self, source, sink):
        if source in self._clients:
            return super()._pump(source, sink)
        in_transit = queue.SimpleQueue()

        def receive():
            with suppress(OSError):
                while data := source.recv(1 << 16):
                    in_transit.put((time.monotonic() + self.delay, data))
            in_transit.put((0, b""))

        def arrival(_size):
            due, data = in_transit.get()
            time.sleep(max(due - time.monotonic(), 0))
            return data

        threading.Thread(target=receive, daemon=True).start()
        return super()._pump(SimpleNamespace(recv=arrival), sink)


@pytest.fixture
def deployed(wireloom_fleet, redis_server, tmp_path):
    contest = Contest(wireloom_fleet(crds=printed("crds", "problems")))
    direct = contest.kubeconfig_under(printed("rbac", "problems", "--for=home"), tmp_path / "direct")
    config = yaml.safe_load(direct.read_text())
    cluster, admin = config["clusters"][0]["cluster"], SimpleNamespace(kubeconfig=contest.fleet.kubeconfig())
    with (
        SlowRelay(urlsplit(cluster["server"]).port) as relay,
        Installation({"mgmt": admin}, redis_server.url, tmp_path) as installation,
    ):
        cluster["server"] = f"https://127.0.0.1:{relay.port}"
        (relayed := tmp_path / "relayed").write_text(yaml.safe_dump(config))
        installation.options |= {"kubeconfig": direct, "secret_namespace": "wireloom", "concurrency": 2}
        installation.wait_alive(
            # No new connection could be made through the delay, so no watch may need one.
            installation.start("watcher", "problems", kubeconfig=relayed, watch_timeout=3600),
            *(installation.start(role, "problems") for role in ["scheduler", *["worker"] * 3]),
        )
        installation.wait_ready("mgmt")
        yield contest, installation, relay


@pytest.mark.parametrize("delay", [0, 5])
def test_sizing_a_pool_1_50_0_3_sends_exactly_53_creates(deployed, delay):
    def creates():
        return requests_served(installation["mgmt"], ["POST"], ["problemenvironments"])

    def has_seen_everything():
        states = installation.store.caches.states("mgmt")
        [version] = [one.resource_version for one in states if "ProblemEnvironment" in one.cache]
        return int(version) >= max(int(lab["metadata"]["resourceVersion"]) for lab in contest.labs())

    contest, installation, relay = deployed
    worker = contest.worker()
    eventually(lambda: state(contest.fresh(worker), "Ready")[0])
    relay.delay, before, started = delay, creates(), time.monotonic()
    problem = contest.problem(1)
    for size in (1, 50, 0, 3):
        contest.resize(problem, size)
        wanted = {"total": size, "scheduled": size, "assignable": 0, "assigned": 0}
        eventually(lambda wanted=wanted: contest.replicas(problem) == wanted, f"a pool of {size}", timeout=60)
    eventually(lambda: has_seen_everything() and is_idle(installation), "the last events to be handled")
    assert (creates() - before, len(contest.labs())) == (53, 3)
    assert time.monotonic() - started > 2 * delay

    kept = installation.redis_dump() + "".join(process.output() for process in installation.processes)
    assert "orbidden" not in kept
    assert not any(lab["status"]["password"] in kept for lab in contest.labs())
