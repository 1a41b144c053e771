import base64
import contextlib
import http.client
import json
import os
import signal
import socket
import ssl
import stat
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import redis
import yaml

from wireloom.local import ApiServer, Etcd, LocalFleet, RedisServer, ports
from wireloom.model.errors import UsageError, WireloomError

pytestmark = pytest.mark.servers

CONFIG_MAPS = "/api/v1/namespaces/default/configmaps"

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def status_of(kubeconfig, method, path, body=None):
    """Make a request with nothing but the kubeconfig's text."""
    config = yaml.safe_load(kubeconfig)
    cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
    tls = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
    tls.verify_flags |= ssl.VERIFY_X509_STRICT
    connection = http.client.HTTPSConnection(urlsplit(cluster["server"]).netloc, context=tls, timeout=30)
    with contextlib.closing(connection):
        headers = {"Authorization": f"Bearer {user['token']}", "Content-Type": "application/json"}
        connection.request(method, path, body and json.dumps(body), headers)
        return connection.getresponse().status


def listening_addresses(pid):
    """In the kernel's hexadecimal."""
    sockets = set()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            sockets.add(os.readlink(descriptor))
    tables = Path(f"/proc/{pid}/net").glob("tcp*")
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    return {row[1].partition(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets}


def offer_first(monkeypatch, port):
    offers, free_port = [port], ports.free_port
    monkeypatch.setattr(ports, "free_port", lambda: offers.pop() if offers else free_port())


@linux_only
def test_servers_listen_on_loopback_only(servers, redis_server):
    for server in (redis_server, servers.etcd, *servers):
        assert listening_addresses(server.process.pid) == {"0100007F"}


@linux_only
def test_the_redis_password_is_kept_from_other_users(redis_server):
    assert redis_server.password not in Path(f"/proc/{redis_server.process.pid}/cmdline").read_text()
    assert stat.S_IMODE(redis_server.folder.stat().st_mode) == 0o700


def test_redis_wants_its_password_and_never_evicts(redis_server):
    with redis.Redis.from_url(redis_server.url) as client:
        assert client.config_get("maxmemory-policy") == {"maxmemory-policy": "noeviction"}
    anonymous = redis.Redis.from_url(f"redis://127.0.0.1:{redis_server.port}")
    with anonymous, pytest.raises(redis.AuthenticationError):
        anonymous.ping()


def test_redis_restarts_empty_at_the_same_address():
    with RedisServer(["--maxmemory", "64mb"]) as server, redis.Redis.from_url(server.url) as client:
        client.set("key", "value")
        server.stop()
        assert not server.process.running
        server.start()
        assert client.get("key") is None
        assert client.info("memory")["maxmemory"] == 64 << 20
    assert not server.process.running
    assert not server.folder.exists()


def test_clusters_that_share_an_etcd_share_no_objects(servers):
    edge1, edge2 = (servers[name].kubeconfig.read_text() for name in ("edge1", "edge2"))
    assert status_of(edge1, "POST", CONFIG_MAPS, {"metadata": {"name": "only-here"}}) == 201
    assert status_of(edge2, "GET", f"{CONFIG_MAPS}/only-here") == 404
    assert status_of(edge1, "DELETE", f"{CONFIG_MAPS}/only-here") == 200


@pytest.mark.parametrize(("user", "status"), [("admin", 200), ("admin2", 200), ("limited", 403)])
def test_rbac_is_on(servers, user, status):
    assert status_of(servers["mgmt"].kubeconfig_for(user), "GET", CONFIG_MAPS) == status


@pytest.mark.system
def test_a_cluster_comes_back_with_its_address_credentials_and_objects():
    with LocalFleet(["solo"]) as fleet:
        server = fleet["solo"]
        kubeconfig = server.kubeconfig.read_text()
        assert status_of(kubeconfig, "POST", CONFIG_MAPS, {"metadata": {"name": "kept"}}) == 201
        os.kill(server.process.pid, signal.SIGSTOP)
        server.stop()
        fleet.etcd.stop()
        assert not server.process.running
        fleet.etcd.start()
        server.start()
        assert status_of(kubeconfig, "GET", f"{CONFIG_MAPS}/kept") == 200
    for part in (server, fleet.etcd):
        assert not part.process.running
        assert not part.folder.exists()


@pytest.mark.parametrize("kind", ["redis", "etcd", "apiserver"])
def test_a_server_that_loses_its_port_takes_another(kind, servers, redis_server, monkeypatch):
    winner, make = {
        "redis": (redis_server, RedisServer),
        "etcd": (servers.etcd, Etcd),
        "apiserver": (servers["mgmt"], lambda: ApiServer(servers.etcd, "late")),
    }[kind]
    offer_first(monkeypatch, winner.port)
    with make() as loser:
        assert loser.process.running
        assert loser.port != winner.port
        if kind == "apiserver":
            assert status_of(loser.kubeconfig.read_text(), "GET", CONFIG_MAPS) == 200


def test_a_restart_never_moves_to_another_port(monkeypatch):
    with RedisServer() as first:
        first.stop()
        offer_first(monkeypatch, first.port)
        with RedisServer(), pytest.raises(WireloomError, match=f"another program has port {first.port}"):
            first.start()


def test_a_server_that_exits_at_start_shows_its_log_and_leaves_nothing():
    fleet = LocalFleet(["one", "two"], ["--no-such-flag"])
    with (
        pytest.raises(WireloomError, match=r"(?s)'one' exited at start.*unknown flag: --no-such-flag"),
        fleet,
    ):
        pass
    for server in (fleet.etcd, *fleet):
        assert not server.process.running
        assert not server.folder.exists()


def test_mistakes_are_explained(servers):
    with pytest.raises(UsageError, match="different names"):
        LocalFleet(["twin", "twin"])
    with pytest.raises(UsageError, match="admin, admin2, limited"):
        servers["mgmt"].kubeconfig_for("root")


def test_importing_is_light():
    code = "import sys, wireloom.local; print({'cryptography', 'rattler'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_free_port_is_kept_from_other_probes_and_is_open_to_its_server():
    address = ports.LOOPBACK, ports.free_port()
    with socket.socket() as probe, pytest.raises(OSError, match="in use"):
        probe.bind(address)
    with socket.create_server(address) as server:
        assert server.getsockname() == address
