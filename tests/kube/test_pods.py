"""exec, log and port_forward, on a Pod that really runs."""

import hashlib
import os
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from support.api import NAMESPACE, POD, WIDGET, Api
from support.installation import eventually
from support.manual import blocks
from support.proxy import Proxy
from support.system.pods import needs_node, start_pod

from wireloom import ApiError, App, Client, Conflict, Forbidden, Kind, NotFound, WireloomError, Write
from wireloom.local import Node
from wireloom.model.errors import UsageError

pytestmark = needs_node

RBAC = "rbac.authorization.k8s.io/v1"
ECHO, GREETER, SINK, CLOSED = 7, 8, 9, 10
SERVE = f"""
nc -ll -p {ECHO} -e cat &
nc -ll -p {GREETER} -e echo hello &
nc -ll -p {SINK} -e sh -c 'cat >/tmp/sunk' &
until [ $(netstat -ltn | grep -c LISTEN) = 3 ]; do sleep 0.05; done
echo one; echo two; wait
"""


@pytest.fixture(scope="module")
def node(servers):
    with Node(servers["mgmt"], "pods") as node:
        yield node


@pytest.fixture(scope="module")
def api(node):
    api = Api(node.server)
    yield api
    api.clean()


@pytest.fixture(scope="module")
def pod(api, node):
    pod = start_pod(api, node, "target", main="touch /tmp/main; exec sleep 9999", server=SERVE)
    eventually(lambda: "two" in api.client.log("default", "target", container="server"))
    return pod


@pytest.fixture
def client(node):
    with Client(node.server.kubeconfig) as client:
        yield client


@pytest.fixture
def sh(client, pod):
    return lambda script, container="main", **options: client.exec(
        pod, ["sh", "-c", script], container=container, **options
    )


@pytest.fixture
def connect(node, tmp_path):
    """A Client as another user, or with other settings for its cluster."""

    def connect(user="admin", cluster=None, **options):
        config = yaml.safe_load(node.server.kubeconfig_for(user))
        config["clusters"][0]["cluster"] |= cluster or {}
        (tmp_path / "kubeconfig").write_text(yaml.safe_dump(config))
        return Client(tmp_path / "kubeconfig", **options)

    return connect


def read_all(sock):
    sock.settimeout(20)
    return b"".join(iter(lambda: sock.recv(1 << 16), b""))


def greeting(calls, pod, port=GREETER):
    with calls.port_forward(pod, port) as sock:
        return read_all(sock)


def test_exec_keeps_the_streams_and_the_exit_status_apart(sh):
    done = sh(r"printf 'out\377'; echo err >&2; exit 3", check=False)
    assert (done.stdout, done.stderr, done.returncode) == (b"out\xff", b"err\n", 3)
    with pytest.raises(subprocess.CalledProcessError) as caught:
        sh("echo why >&2; false")
    assert caught.value.stderr == b"why\n"


def test_arguments_reach_the_chosen_container_as_they_are(client, pod, sh):
    done = client.exec(pod, ["printf", "[%s]", "a b", "", "&é=$HOME"], container="main")
    assert done.stdout.decode() == "[a b][][&é=$HOME]"
    assert [sh("ls /tmp/main", name, check=False).returncode for name in ("main", "server")] == [0, 1]


def test_large_input_and_output_flow_at_once_and_the_input_ends(sh):
    data = os.urandom(8 << 20)
    assert hashlib.sha256(sh("cat", stdin=data).stdout).digest() == hashlib.sha256(data).digest()
    assert sh("cat").stdout == b""


def test_endless_output_is_cut_off(sh):
    with pytest.raises(WireloomError, match="more than 16 MiB"):
        sh("cat /dev/zero")


def test_a_slow_command_times_out_with_its_output_so_far(sh):
    with pytest.raises(subprocess.TimeoutExpired) as caught:
        sh("echo begun; sleep 60", timeout=8)
    assert caught.value.stdout == b"begun\n"
    assert not [thread for thread in threading.enumerate() if thread.name == "wireloom-stream"]


def test_a_command_may_be_given_longer_than_other_calls(connect, pod):
    with connect(timeout=4) as client:
        assert client.exec(pod, ["sleep", "4.2"], container="main", timeout=60).returncode == 0


def test_what_is_missing_is_named(client, pod, sh):
    with pytest.raises(ApiError, match="container absent is not valid"):
        sh("true", "absent")
    with pytest.raises(ApiError, match=r"absent.*not found"):
        client.exec(pod, ["absent"], container="main")
    with pytest.raises(NotFound, match="Pod default/absent"):
        client.exec({"metadata": {"namespace": "default", "name": "absent"}}, ["true"])


def test_a_successor_of_the_pod_is_left_alone(client, pod, sh):
    earlier = pod | {"metadata": pod["metadata"] | {"uid": "of-an-earlier-pod"}}
    with pytest.raises(Conflict, match="replaced"):
        client.exec(earlier, ["touch", "/tmp/wrong"], container="main")
    with pytest.raises(Conflict, match="replaced"):
        greeting(client, earlier)
    assert sh("ls /tmp").stdout == b"main\n"


def test_bad_arguments_say_what_is_wanted(client, pod, sh):
    for wanted, call in {
        "list of strings": lambda: client.exec(pod, "ls /"),
        "takes a Pod": lambda: client.exec("target", ["ls"]),
        "takes bytes": lambda: sh("cat", stdin="text"),
        "positive number": lambda: sh("true", timeout=0),
        "not a port": lambda: greeting(client, pod, 65536),
    }.items():
        with pytest.raises(UsageError, match=wanted):
            call()


def test_log_is_that_of_the_chosen_container(client, pod):
    assert client.log(pod, container="server") == "one\ntwo\n"
    assert client.log(pod, container="server", tail_lines=1) == "two\n"


def test_a_forwarded_port_carries_much_both_ways(client, pod):
    data = os.urandom(4 << 20)
    with client.port_forward(pod, ECHO) as sock, ThreadPoolExecutor() as pool, sock.makefile("rb") as echo:
        assert isinstance(sock, socket.socket)
        sock.settimeout(20)
        pool.submit(sock.sendall, data)
        assert hashlib.sha256(echo.read(len(data))).digest() == hashlib.sha256(data).digest()
    assert sock.fileno() == -1


def test_what_was_written_just_before_leaving_arrives(client, pod, sh):
    with client.port_forward(pod, SINK) as sock:
        sock.sendall(bytes(4 << 20))
    eventually(
        lambda: sh("wc -c </tmp/sunk", "server", check=False).stdout == b"%d\n" % (4 << 20), timeout=10
    )


def test_a_port_where_nothing_listens_is_named(client, pod):
    with pytest.raises(ApiError, match=f"nothing is listening on port {CLOSED} of Pod default/target"):
        greeting(client, pod, CLOSED)


def test_the_reason_replaces_a_library_s_complaint_about_the_end_of_the_stream(client, pod):
    def log_in():
        with client.port_forward(pod, CLOSED) as sock:
            if not read_all(sock):
                raise EOFError("no banner")

    with pytest.raises(ApiError, match="nothing is listening") as caught:
        log_in()
    assert isinstance(caught.value.__cause__, EOFError)


def test_streams_use_the_proxy_and_the_server_name(connect, node, pod):
    with Proxy(node.server.port, tunnel=True) as proxy:
        cluster = {"proxy-url": f"http://127.0.0.1:{proxy.port}", "tls-server-name": "localhost"}
        by_name = {"metadata": {"namespace": "default", "name": "target"}}  # so that no other call is made
        with connect(cluster=cluster) as client:
            assert client.exec(by_name, ["echo"], container="main").stdout == b"\n"
            assert greeting(client, by_name) == b"hello\n"
        assert len(proxy.requests) == 2
        eventually(lambda: not proxy.open_connections)
        with connect(cluster=cluster | {"tls-server-name": "other.test"}) as client:  # noqa: SIM117
            with pytest.raises(WireloomError, match="certificate is not trusted"):
                client.exec(by_name, ["echo"], container="main")


def test_a_broken_connection_is_not_taken_for_the_end(connect, node, pod, sh):
    def cut_while_reading():
        with client.port_forward(pod, ECHO) as sock:
            proxy.drop()
            read_all(sock)

    with (
        Proxy(node.server.port) as proxy,
        connect(cluster={"server": f"https://127.0.0.1:{proxy.port}"}) as client,
    ):
        with pytest.raises(ApiError, match="broke"):
            cut_while_reading()
        with ThreadPoolExecutor() as pool:
            script = "read go; touch /tmp/begun; sleep 60"
            running = pool.submit(client.exec, pod, ["sh", "-c", script], container="server", stdin=b"\n")
            eventually(lambda: sh("ls /tmp/begun", "server", check=False).stdout)
            proxy.drop()
            with pytest.raises(ApiError, match="broke"):
                running.result()


def test_get_on_the_pod_and_its_subresource_is_all_that_is_needed(api, connect, pod):
    def allowed(call):
        try:
            return call()
        except Forbidden:
            return None

    def grant(resource):
        name = resource.replace("/", "-")
        rule = {"apiGroups": [""], "resources": [resource], "verbs": ["get"]}
        api.create(Kind(RBAC, "Role"), name, rules=[rule])
        subjects = [{"kind": "User", "name": "limited"}]
        api.create(Kind(RBAC, "RoleBinding"), name, subjects=subjects, roleRef={"kind": "Role", "name": name})

    with connect("limited") as client:
        grant("pods")
        eventually(lambda: allowed(lambda: client.get(POD, "target", namespace="default")))
        for resource, call in {
            "pods/exec": lambda: client.exec(pod, ["true"], container="main"),
            "pods/portforward": lambda: greeting(client, pod),
            "pods/log": lambda: client.log(pod, container="server"),
        }.items():
            with pytest.raises(Forbidden, match=resource):
                call()
            grant(resource)
            eventually(lambda call=call: allowed(call), resource)


@pytest.fixture
def reconcile(start_rig, home, pod):
    """Run `use(ctx)` as the reconciler of one Widget, and return its errors."""

    def reconcile(use, subresources=("exec", "log", "portforward"), **options):
        app = App()

        @app.controller(
            WIDGET,
            namespaces=[home.namespace],
            writes=[Write(POD, verbs=[], subresources=subresources)],
            **options,
        )
        def widget(ctx, key):
            use(ctx)

        home.widget("one")
        rig = start_rig(app)
        rig.catch_up()
        return [outcome.last_failure.error for outcome in eventually(rig.step) if outcome.last_failure]

    return reconcile


def test_a_reconciler_has_all_three(reconcile, pod):
    seen = []

    def use(ctx):
        seen.append(ctx.exec(pod, ["cat"], container="main", stdin=b"in").stdout)
        seen.extend([ctx.log(pod, container="server"), greeting(ctx, pod)])

    assert reconcile(use) == []
    assert seen == [b"in", "one\ntwo\n", b"hello\n"]


def test_a_reconciler_must_declare_them(reconcile, pod):
    [error] = reconcile(lambda ctx: ctx.exec(pod, ["true"], container="main"), ["log"])
    assert "has not declared that it may use the exec of Pod default/target" in error


def test_a_slow_command_does_not_trip_the_cluster_s_breaker(reconcile, pod, monkeypatch):
    tripped = []
    monkeypatch.setattr(
        "wireloom.store.membership.registry.Registry.trip", lambda *args: tripped.append(args)
    )
    [error] = reconcile(lambda ctx: ctx.exec(pod, ["sleep", "60"], container="main", timeout=5))
    assert "timed out after 5 seconds" in error
    assert not tripped


@pytest.mark.parametrize(
    "use",
    [
        lambda ctx, pod: ctx.exec(pod, ["sleep", "60"], container="main", timeout=60),
        lambda ctx, pod: greeting(ctx, pod, ECHO),
    ],
    ids=["exec", "port_forward"],
)
def test_streams_end_with_the_run_s_time(reconcile, pod, use):
    ended = threading.Event()

    def outlast(ctx):
        with pytest.raises(
            (subprocess.TimeoutExpired, WireloomError), match=r"timed out|time was up|in time"
        ):
            use(ctx, pod)
        ended.set()

    started = time.monotonic()
    reconcile(outlast, timeout=1.5)
    assert ended.wait(30)
    assert time.monotonic() - started < 50  # the command's own limit is 60


def test_a_spawned_program_streams_both_ways_and_has_a_status(client, pod):
    script = 'read word; echo "<$word>"; cat >&2; exit 3'
    with client.spawn(pod, ["sh", "-c", script], container="main") as process:
        process.stdio.sendall(b"one\n")
        assert process.stdio.makefile("rb").readline() == b"<one>\n"
        with pytest.raises(TimeoutError):
            process.wait(0)
        process.stdio.sendall(b"two")
        process.stdio.shutdown(socket.SHUT_WR)
        assert (process.stderr.makefile("rb").read(), process.wait()) == (b"two", 3)
    with client.spawn(pod, ["absent"], container="main") as process, pytest.raises(ApiError, match="absent"):
        process.wait()


def test_the_manuals_code_runs(node, client, monkeypatch, capsys):
    """A Client has the same calls as `ctx`."""
    monkeypatch.setenv("KUBECONFIG", str(node.server.kubeconfig))
    api = Api(node.server, "lab")
    api.create(NAMESPACE, "lab")
    start_pod(api, node, "leaf1", main="exec nc -ll -p 22 -e echo banner")
    first, watching, *_other_tools, streams, spawning = blocks("client.md", "python")
    names = {"config": b"text"}
    try:
        exec(first, names)
        assert "eth0" in capsys.readouterr().out
        names |= {"client": client, "ctx": client}
        eventually(lambda: b":22 " in client.exec(names["pod"], ["netstat", "-ltn"]).stdout)
        exec(streams + spawning, names)
        assert (names["banner"], names["status"], b"eth0" in names["output"]) == (b"banner\n", 0, True)
        exec(watching, names | {"repair_everything": client.close})  # which ends the loop
    finally:
        api.clean()
