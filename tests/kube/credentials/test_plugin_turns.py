"""Slow, hung and failing exec plugins, beside short timeouts and each other."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import pytest
from support.installation import eventually
from support.kube.configs import printing, script
from support.kube.mock import MockServer, reply, status

from wireloom.kube.auth import plugin_queue
from wireloom.kube.auth.access import ExecPlugin
from wireloom.kube.auth.credentials import Authenticator
from wireloom.kube.client import KubeClient
from wireloom.kube.stream import StreamClient
from wireloom.model.errors import ApiError


class GatedPlugin:
    """Each run waits until the gate is open, or for a minute."""

    def __init__(self, folder):
        self._gate, self._log = folder / "gate", folder / "runs"
        self._log.touch()
        waiting = f"for _ in $(seq 1200); do test -e {self._gate} && break; sleep 0.05; done"
        body = f"printf x >> {self._log}\n{waiting}\n{printing(token='slow')}"
        self.plugin = ExecPlugin(command=script(folder / "gated", body))

    def open(self):
        self._gate.touch()

    def runs(self):
        return len(self._log.read_text())


@pytest.fixture
def gated(tmp_path):
    yield (gated := GatedPlugin(tmp_path))
    gated.open()


@pytest.fixture
def mock():
    with MockServer(*[reply({})] * 10) as mock:
        yield mock


def test_a_plugin_outlasts_the_calls_that_give_up_on_it(mock, gated):
    with KubeClient(replace(mock.access, plugin=gated.plugin)) as client:
        for _ in range(2):
            with pytest.raises(ApiError, match="the cluster's credentials"):
                client.openapi("/openapi/v3", timeout=0.05)

        async def probe():
            async with StreamClient(client.access, authenticator=client.authenticator) as stream:
                await asyncio.wait_for(stream.version(), 0.05)

        with pytest.raises(TimeoutError):
            asyncio.run(probe())
        gated.open()
        client.openapi("/openapi/v3")
    assert (mock.logins, gated.runs()) == (["Bearer slow"], 1)


def test_a_probe_waits_for_a_plugin_that_is_running(mock, gated):
    authenticator = Authenticator(replace(mock.access, plugin=gated.plugin))
    with pytest.raises(ApiError):
        authenticator.get(0)
    eventually(gated.runs)
    with ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(authenticator.log_in, 0)
        with pytest.raises(TimeoutError):
            waiting.result(0.2)
        gated.open()
        waiting.result(30)
    assert authenticator.get(0).grant.token == "slow"


def test_hung_plugins_run_a_few_at_a_time_and_delay_no_other_program(mock, gated, tmp_path, monkeypatch):
    monkeypatch.setattr(plugin_queue, "PATIENCE", 60)
    hung = [Authenticator(replace(mock.access, plugin=gated.plugin)) for _ in range(40)]
    sound = replace(
        mock.access, plugin=ExecPlugin(command=script(tmp_path / "other", printing(token="quick")))
    )

    async def main():
        waiting = asyncio.gather(*(one.get_async() for one in hung))
        await asyncio.to_thread(eventually, lambda: gated.runs() >= plugin_queue.AT_ONCE)
        async with StreamClient(sound) as stream:
            await stream.version()
        assert gated.runs() == plugin_queue.AT_ONCE
        with pytest.raises(ApiError, match="wait for their turn"):
            hung[-1].log_in(0)
        gated.open()
        return await waiting

    assert {one.grant.token for one in asyncio.run(main())} == {"slow"}
    assert mock.logins == ["Bearer quick"]


class Runs:
    """Work for a queue, which notes its start and then waits."""

    def __init__(self):
        self.queue, self.started, self.release = plugin_queue.PluginQueue(), [], threading.Semaphore(0)

    def add(self, name, count=1, *, failures=0, is_first=False):
        for _ in range(count):
            self.queue.add(partial(self._work, name), failures=failures, is_first=is_first)

    def reach(self, count):
        eventually(lambda: len(self.started) >= count)
        return self.started

    def _work(self, name):
        self.started.append(name)
        self.release.acquire(timeout=60)


@pytest.fixture
def runs():
    yield (runs := Runs())
    runs.release.release(100)


def test_clusters_whose_plugin_hung_leave_room_for_others_up_to_a_limit(runs, monkeypatch):
    monkeypatch.setattr(plugin_queue, "PATIENCE", 0.01)
    runs.add("hung", 20, failures=1)
    runs.reach(8)
    runs.add("new", 20, is_first=True)
    runs.reach(16)
    runs.add("working")
    runs.release.release()
    assert runs.reach(17) == ["hung"] * 8 + ["new"] * 8 + ["working"]


def test_those_that_failed_most_go_last(runs, monkeypatch):
    monkeypatch.setattr(plugin_queue, "PATIENCE", 60)
    runs.add("early", 4)
    for name, failures in ("often", 5), ("once", 1), ("never", 0):
        runs.add(name, failures=failures)
    for count in (5, 6, 7):
        runs.reach(count - 1)
        runs.release.release()
    assert runs.reach(7)[4:] == ["never", "once", "often"]


def test_a_plugin_whose_tokens_are_refused_does_not_run_once_per_request(tmp_path, monkeypatch):
    monkeypatch.setattr("wireloom.kube.auth.credentials.FAILURE_PAUSE", 60)
    command = script(tmp_path / "login", 'printf x >> "$0.runs"\n' + printing(token="$(cat $0.runs)"))
    with (
        MockServer(*[status(401, "Unauthorized")] * 10) as mock,
        KubeClient(replace(mock.access, plugin=ExecPlugin(command=command))) as client,
    ):
        for _ in range(3):
            with pytest.raises(ApiError, match="401"):
                client.version()
    assert mock.logins == ["Bearer x", *["Bearer xx"] * 3]
