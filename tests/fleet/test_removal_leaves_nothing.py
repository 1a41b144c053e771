"""A cluster that has left the fleet leaves nothing behind, in any process or in Redis."""

import json
from contextlib import ExitStack
from pathlib import Path

import pytest
from support.api import CONFIG_MAP, ROOT, SECRET
from support.fleet import kubeconfig
from support.installation import eventually
from support.proxy import Proxy
from support.stamps import leases

from wireloom import FleetClient
from wireloom.observability.metrics import Exporter
from wireloom.settings import StoreSettings

APP = ROOT / "tests/apps/remembering.py"


def reporters(installation):
    """The live processes that have imported the APP."""
    pids = [file.name.removeprefix("reporter-") for file in installation.folder.glob("reporter-*")]
    return [pid for pid in pids if Path(f"/proc/{pid}/cwd").exists()]


def memory_of(installation, pid):
    answer = installation.folder / f"answer-{pid}"
    answer.unlink(missing_ok=True)
    (installation.folder / f"ask-{pid}").touch()
    eventually(answer.exists, f"process {pid} to answer", timeout=10)
    return json.loads(answer.read_text())


@pytest.mark.system
def test_no_process_and_no_key_keeps_anything_of_a_removed_cluster(installation, home):
    """The Secret of edge2 stays, for another's finalizer."""
    installation.start_all(APP, concurrency=2, removal_grace=1)
    metrics = Exporter(StoreSettings(redis=installation.options["redis"], installation=installation.name))
    with ExitStack() as stack:
        proxies = []
        for name, finalizers in ("edge1", []), ("edge2", ["example.com/stay"]):
            server = installation.servers[name]
            proxies.append(stack.enter_context(Proxy(server.port)))
            data = {"value": kubeconfig(server, port=proxies[-1].port)}
            home.create(SECRET, f"{name}-kubeconfig", metadata={"finalizers": finalizers}, stringData=data)
            for widget in "fine", "broken":
                installation[name].widget(widget)
            eventually(lambda name=name: len(installation[name].list(CONFIG_MAP)) == 2)

        def remembered():
            memories = [memory_of(installation, pid) for pid in reporters(installation)]
            servers = [server for one in memories for server in one["servers"]]
            return [one for one in servers if any(one.endswith(f":{proxy.port}") for proxy in proxies)]

        assert len(remembered()) >= 4
        assert "edge1" in metrics()
        for name in "edge1", "edge2":
            home.delete(SECRET, f"{name}-kubeconfig")

        eventually(lambda: not any(proxy.open_connections for proxy in proxies), "the sockets to close")
        eventually(lambda: not remembered(), "the credentials to be dropped", timeout=10)
    for pid in reporters(installation):
        eventually(lambda pid=pid: "clients" not in memory_of(installation, pid)["threads"])
    home.patch(SECRET, "edge2-kubeconfig", {"metadata": {"finalizers": None}})
    eventually(
        lambda: "edge" not in installation.redis_dump() + metrics() + str(leases(installation)), timeout=10
    )


def test_a_fleet_client_lets_go_of_a_removed_cluster(installation, home, monkeypatch):
    monkeypatch.setenv("WIRELOOM_SECRET_NAMESPACE", installation.namespace)
    monkeypatch.setattr("wireloom.fleet.client._FRESH_FOR", 0)
    server = installation.servers["edge1"]
    with Proxy(server.port) as proxy, FleetClient(installation.options["kubeconfig"]) as fleet:
        home.create(SECRET, "edge1-kubeconfig", stringData={"value": kubeconfig(server, port=proxy.port)})
        fleet.cluster("edge1").list(CONFIG_MAP, namespace=installation.namespace)
        assert proxy.open_connections == 1
        home.delete(SECRET, "edge1-kubeconfig")
        assert "edge1" not in fleet.cluster_names()
        eventually(lambda: not proxy.open_connections, "its socket to close")
