"""Logins, TLS and sockets, and the servers and data that are refused."""

import re
import socketserver
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest
import redis
import urllib3
from structlog.testing import capture_logs
from support.api import ROOT, WIDGET
from support.installation import Installation, eventually
from support.runs import RECORDING, records
from support.store.redis_servers import TunedRedis, Valkey, documented_acl, socket_url, write_certificates

from wireloom import WireloomError
from wireloom.local.ports import free_port
from wireloom.model.errors import UsageError
from wireloom.store import Store
from wireloom.store.redis.locations import Location
from wireloom.store.redis.preflight import check_server
from wireloom.store.workqueue.dispatch_gates import DispatchGates

pytestmark = pytest.mark.servers


def refusal(url, broker=""):
    with pytest.raises(WireloomError) as caught:
        Store(url, "wireloom", broker=broker).connection.check()
    assert "hunter2" not in str(caught.value)
    return str(caught.value)


def run_with_flower(installation, **options):
    """Starts every role, and returns once Flower has shown a Widget's reconcile and its queue."""
    flower = installation.start("flower", port=0, basic_auth="a:b", **options)
    processes = installation.start_all(RECORDING, concurrency=1, **options)
    url = eventually(lambda: re.search(r"Flower is at (\S+)\n", flower.output()))[1]

    def page(path):
        return urllib3.request("GET", url + path, headers=urllib3.make_headers(basic_auth="a:b"), timeout=20)

    eventually(lambda: page("/api/workers?status=true").json(), "Flower to hear the worker")
    installation["mgmt"].widget("w", annotations={"do": "write"})
    eventually(lambda: "status" in installation["mgmt"].get(WIDGET, "w"))
    eventually(lambda: f"{installation.namespace}/w" in page("/api/tasks").data.decode())
    eventually(lambda: "active_queues" in page("/api/workers?refresh=true").data.decode())
    assert [one["name"] for one in page("/api/queues/length").json()["active_queues"]] == ["recording"]
    for path in ("/", "/broker", "/api/workers"):
        assert page(path).status == 200
        assert "hunter2" not in page(path).data.decode()
    return [flower, *processes]


def test_an_acl_user_with_the_documented_rules_over_tls(servers_with_crds, tmp_path):
    with (
        TunedRedis(tls=write_certificates(tmp_path)) as server,
        Installation(servers_with_crds, server.url, tmp_path) as installation,
    ):
        url = server.add_user("limited", *documented_acl(installation.name))
        run_with_flower(installation, redis=url)
        assert installation.cli("status", redis=url).returncode == 0
        assert {entry["object"] for entry in server.admin.acl_log()} <= {"client|setinfo", "client"}
        assert "ACL rules" in refusal(url)  # as another installation


def test_the_documented_rules_allow_every_command_of_the_lua():
    lua = "".join(file.read_text() for file in (ROOT / "wireloom/store/lua").rglob("*.lua"))
    used = {name.lower() for name in re.findall(r"call\([^,)']*'([A-Z]+)'", lua)}
    with TunedRedis() as server:
        allowed = {rule[1:] for rule in documented_acl("wireloom") if rule.startswith("+")}
        allowed |= {name for one in allowed if one[0] == "@" for name in server.admin.acl_cat(one[1:])}
    assert "zadd" in used
    assert used - allowed == set()


def test_valkey_on_a_unix_socket_with_the_broker_elsewhere(servers_with_crds, tmp_path):
    with Valkey() as valkey, TunedRedis(tls=write_certificates(tmp_path)) as broker:
        url = f"{socket_url(valkey.socket)}?db=3"
        with Installation(servers_with_crds, url, tmp_path) as installation:
            *_, worker = processes = run_with_flower(installation, broker=broker.url, log_level="debug")
            assert ":celery:" not in installation.redis_dump()
            assert {key.split(b":")[2] for key in broker.admin.keys()} == {b"celery"}  # noqa: SIM118 - a Redis client

            broker.stop()
            eventually(lambda: "Connection refused" in worker.output())
            broker.start()
            installation["mgmt"].widget("later")
            eventually(lambda: records(installation, "end", "later"))
            assert all(one.running and "hunter2" not in one.output() for one in processes)
            assert "DeprecationWarning" not in worker.output()


def test_a_wrong_authority_or_a_missing_certificate_is_named(tmp_path, redis_server):
    ours, theirs = write_certificates(tmp_path / "ours"), write_certificates(tmp_path / "theirs")
    with TunedRedis(tls=ours) as server:
        distrusted = server.url_for("", ssl_ca_certs=theirs["ssl_ca_certs"])
        assert re.search("cannot trust the certificate.*in --redis", refusal(distrusted))
        assert re.search("cannot trust the certificate.*in --broker", refusal(redis_server.url, distrusted))
        assert "cannot trust the certificate" in refusal(server.url.partition("?")[0])
        assert "cannot read /missing" in refusal(server.url_for("", ssl_keyfile="/missing"))
        # The server's alert races with its hanging up.
        anonymous = server.url_for("", ssl_certfile="", ssl_keyfile="")
        assert re.search("wants a client certificate|cannot reach", refusal(anonymous))


@pytest.mark.parametrize(
    "url",
    [
        "redis://:123/hunter2@127.0.0.1",
        "redis://:123?hunter2@127.0.0.1",
        "redis://:123#hunter2@127.0.0.1",
        "redis://:hunter2@127.0.0.1/zero",
        "redis://:hunter2@127.0.0.1?sentinel_password=hunter2",
        "redis+sentinel://:hunter2@127.0.0.1:26379",
        "redis+sentinel://:hunter2@127.0.0.1:26379,/main",
        "amqp://:hunter2@127.0.0.1",
    ],
)
def test_a_malformed_url_is_refused_without_its_password(url):
    with pytest.raises(UsageError, match="--broker is not a Redis URL") as caught:
        Store("redis://127.0.0.1", "wireloom", broker=url)
    assert "hunter2" not in str(caught.value)


def test_a_url_that_was_written_for_another_program_works(tmp_path):
    with TunedRedis(tls=write_certificates(tmp_path)) as server:
        store = Store(f"{server.url}&ssl_cert_reqs=CERT_REQUIRED&decode_responses=true", "wireloom")
        store.connection.check()
        assert DispatchGates(store.connection).enter("", [], token="t") == ("t", "")


@pytest.mark.parametrize("withheld", [(), ("-info",)])
@pytest.mark.parametrize(
    ("lines", "named"),
    [
        (["maxmemory-policy volatile-lru"], "may evict keys (volatile-lru)"),
        (["cluster-enabled yes", "cluster-port {port}"], "is in cluster mode"),
        (["replicaof 127.0.0.1 {port}"], "is a read-only replica"),
    ],
)
def test_an_unfit_server_is_named(lines, named, withheld, redis_server):
    with TunedRedis(*(line.format(port=free_port()) for line in lines)) as server:
        url = server.add_user("user", "~*", "+@all", *withheld)
        assert named in refusal(url)
        assert named in refusal(redis_server.url, broker=url)


def test_a_policy_that_cannot_be_checked_is_warned_of():
    with TunedRedis() as server, capture_logs() as logs:
        Store(server.add_user("user", *documented_acl("wireloom"), "-info"), "wireloom").connection.check()
    assert "does not tell its maxmemory-policy" in logs[0]["event"]


@contextmanager
def answering(**replies):
    """The URL of a server that takes one connection, and knows only PING and these commands."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            while count := self.rfile.readline():
                words = [self.rfile.readline().strip().decode() for _ in range(2 * int(count[1:]))]
                reply = ({"PING": "+PONG"} | replies).get(words[1], "-ERR unknown command")
                self.wfile.write(f"{reply}\r\n".encode())

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        yield f"redis://127.0.0.1:{server.server_address[1]}"


def test_too_old_a_server_is_named():
    with answering(HELLO="*2\r\n+version\r\n+6.0.16") as url:
        assert "is version 6.0.16: use 6.2" in refusal(url)


@pytest.mark.parametrize(
    ("error", "setting"),
    [
        ("@user_script:2: script tried accessing undeclared key", "=allow-undeclared-keys"),
        ("Lua scripts without any input keys are not supported.", "cluster mode disabled, not Serverless"),
        ("Lua script attempted to access a non local key in a cluster node", "policy to NoCluster"),
        ("Script attempted to access keys that do not hash to the same slot", "policy to NoCluster"),
    ],
)
def test_a_server_that_wants_keys_declared_is_named_with_its_setting(error, setting, redis_server):
    with answering(EVAL=f"-ERR {error}") as url:
        assert re.search(f"do not declare their keys.*{setting}", refusal(url))
    with answering(EVAL=f"-ERR {error}") as url:
        Store(redis_server.url, "wireloom", broker=url).connection.check()


def test_checking_a_server_runs_a_script_and_writes_nothing():
    with TunedRedis() as server:
        url = server.add_user("user", *documented_acl("wireloom"))
        check_server(Location(url, "--redis"), "wireloom:v1:")
        assert server.admin.info("commandstats")["cmdstat_exists"]["calls"] > 1
        assert server.admin.info()["rdb_changes_since_last_save"] == 0
        check_server(
            Location(url, "--redis"), ""
        )  # The ACL refuses its keys, which is no fault of the server's.


def check_while(server, *, told, then):
    with capture_logs() as logs, ThreadPoolExecutor() as threads:
        checked = threads.submit(Store(server.url, "wireloom").connection.check)
        try:
            eventually(lambda: logs or checked.done())
        finally:
            then()
        checked.result()
    assert told in logs[0]["error"]


def error_of_ping(server):
    try:
        server.admin.ping()
    except redis.RedisError as error:
        return str(error)
    return ""


def test_a_start_waits_for_a_server_that_is_loading():
    with TunedRedis("rdbcompression no", "loading-process-events-interval-bytes 1024") as server:
        server.admin.mset({str(number): "x" * 2000 for number in range(3000)})
        server.admin.save()
        server.stop()
        server.extra_args = ["--key-load-delay", "20000"]
        server.launch()
        eventually(lambda: "loading" in error_of_ping(server))
        check_while(server, told="is loading", then=lambda: server.admin.config_set("key-load-delay", 0))


def test_a_start_waits_for_a_server_that_is_busy():
    def spin():
        with suppress(redis.RedisError):
            server.admin.eval("while true do end", 0)

    with TunedRedis("lua-time-limit 10") as server:
        threading.Thread(target=spin, daemon=True).start()
        eventually(lambda: "BUSY" in error_of_ping(server))
        check_while(server, told="is busy", then=server.admin.script_kill)


def test_a_newer_format_is_refused_and_running_processes_stand_aside(servers_with_crds, tmp_path):
    with TunedRedis() as server, Installation(servers_with_crds, server.url, tmp_path) as installation:
        processes, marker = installation.start_all(RECORDING, concurrency=1), f"{installation.name}:format"
        installation.wait_ready("mgmt")
        assert server.admin.set(marker, 2, get=True) == b"1"
        eventually(lambda: all("a newer Wireloom keeps" in one.output() for one in processes))
        installation["mgmt"].widget("meanwhile")
        for command in ("status", "scheduler"):
            done = installation.cli(command)
            assert (done.returncode, "format 2, and this one knows 1" in done.stderr) == (1, True)
        assert server.admin.get(marker) == b"2"
        bodies = installation.store.connection.keys.bodies("*Widget*", "*")
        assert not server.admin.keys(bodies)
        assert not records(installation)

        server.admin.delete(marker)
        eventually(lambda: records(installation, "end", "meanwhile"))
        assert server.admin.keys(bodies)
