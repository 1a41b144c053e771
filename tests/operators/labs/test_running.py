"""Real Pods in two clusters, with every operator and the gateway under its printed roles."""

import json
import os
import re
from contextlib import ExitStack, contextmanager
from xml.etree import ElementTree

import asyncssh
import paramiko
import pytest
from support import forked
from support.api import CONFIG_MAP, NAMESPACE, POD, SECRET
from support.deployed import events, manifest, printed, public
from support.installation import eventually
from support.system import services
from support.system.pods import needs_node, start_control_plane
from support.system.programs import needs
from support.wiring import lab as wiring_lab
from wireloom.operators.apis.netcon.kinds import Problem, ProblemEnvironment, Worker
from wireloom.operators.kit.conditions import is_true
from wireloom.operators.labs.resources import LINK, Lab
from wireloom.operators.problems.gateway.allocator import Allocator

from wireloom import Condition
from wireloom.local.ports import free_port

from . import images
from .files import topology

pytestmark = [needs_node, needs("vtysh", "dropbear", "ldd", "openssl")]

HOSTS = {"kind": "linux", "image": images.HOST_IMAGE}
NETCON = "netcon.janog.gr.jp"


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with ExitStack() as stack:
        port = free_port()
        words = "labs", "problems", f"--lab-gateway=127.0.0.1:{port}", "--lab-clusters=!no-labs"
        stack.enter_context(services.kubelets_use_dns())
        fleet = wiring_lab.Lab(stack, tmp_path_factory.mktemp("labs"), *words, hosts=["h1", "h3"])
        fleet.port = port
        for server in fleet.servers:
            start_control_plane(stack, server, "endpointslice")
        for image in images.router(), images.host(), images.helper():
            for host in fleet.hosts.values():
                host.load(image)
        yield fleet


@pytest.fixture
def fleet(running):
    yield running
    print(running.operator.output()[-6000:], [one.status for one in running.home.list(Lab)])


def lab_command(fleet, *words, status=0):
    env = fleet.installation.environment(kubeconfig=fleet.servers["mgmt"].kubeconfig)
    done = forked.run("lab", *words, env=env, timeout=600)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def sh(fleet, lab, node, script):
    [found] = (one for one in fleet.home.get(Lab, lab, namespace="default").status.nodes if one.name == node)
    client = fleet[found.cluster]
    return client.exec(client.get(POD, found.pod, namespace=f"clab-{lab}"), ["sh", "-c", script], check=False)


def nothing_is_left(fleet):
    namespaces = [
        one
        for client in fleet.clients.values()
        for one in client.list(NAMESPACE, labels="labs.wireloom.io/lab")
    ]
    return not (fleet.home.list(Lab) or fleet.home.list(LINK) or namespaces or fleet.leftovers())


def test_frr01_converges_over_two_clusters_and_outlives_a_router(fleet):
    def pc1_reaches_the_others():
        pings = "ping -c 1 -W 1 192.168.12.2 && ping -c 1 -W 1 192.168.13.2"
        return sh(fleet, "frr01", "PC1", pings).returncode == 0

    file = public("containerlab/frr01/frr01.clab.yml")
    done = lab_command(
        fleet, "deploy", "-t", file, "--timeout=500", "--place=router1=mgmt", "--place=router[23]=edge1"
    )
    assert "links: 6/6 wired" in done.stderr
    nodes = json.loads(lab_command(fleet, "inspect", file, "-o", "json").stdout)
    assert {node["name"]: node["cluster"] for node in nodes if node["state"] == "Ready"} == {
        **dict.fromkeys(["router1", "PC1"], "mgmt"),
        **dict.fromkeys(["router2", "router3", "PC2", "PC3"], "edge1"),
    }
    eventually(pc1_reaches_the_others, timeout=180)
    asked = "--label=clab-node-name=router1", "--cmd=vtysh -c 'show ip ospf neighbor'"
    eventually(
        lambda: lab_command(fleet, "exec", "--name=frr01", *asked).stdout.count("Full/") == 2, timeout=90
    )

    router = fleet["edge1"].get(POD, "router2", namespace="clab-frr01")
    fleet["edge1"].delete(router)
    eventually(lambda: not pc1_reaches_the_others(), timeout=60)
    eventually(pc1_reaches_the_others, timeout=180)
    assert (
        fleet["edge1"].get(POD, "router2", namespace="clab-frr01")["metadata"]["uid"]
        != router["metadata"]["uid"]
    )

    eventually(lambda: is_true(fleet.home.get(Lab, "frr01", namespace="default"), "Ready"))
    [row] = json.loads(lab_command(fleet, "list", "-o", "json").stdout)
    assert (row["name"], row["ready"], row["clusters"]) == ("frr01", True, ["edge1", "mgmt"])
    drawn = ElementTree.fromstring(lab_command(fleet, "graph", file).stdout)
    assert {"PC1", "mgmt/h1", "edge1/h3"} <= {element.text for element in drawn.iter()}
    lab_command(fleet, "destroy", "-t", file)
    eventually(lambda: nothing_is_left(fleet), timeout=120)


def test_exec_lines_run_once_for_each_start_after_the_wires_exist(fleet, tmp_path):
    def lines():
        return sh(fleet, "once", "a", "cat /kept/log").stdout.decode().split()

    node = {
        "cmd": "sh -c 'until rm /kept/stop; do sleep 0.2; done'",
        "binds": ["/kept", "hello:/bin/hello"],
        "env": {"WORD": "$(HOME)"},
        "exec": ["no-such-program", "false", "sh -c 'ls /sys/class/net | grep ^w >>/kept/log'"],
        "healthcheck": {"test": ["CMD", "test", "-s", "/kept/log"], "interval": 1},
    }
    (tmp_path / "hello").write_text('#!/bin/sh\necho "hello $WORD"')
    (tmp_path / "hello").chmod(0o755)
    (file := tmp_path / "once.clab.yml").write_text(
        topology({"a": node, "b": None}, "a:w1 b:w1", name="once", defaults=HOSTS)
    )
    assert (
        "exec line 1 (no-such-program) could not be started"
        in lab_command(fleet, "deploy", file, "--timeout=500").stdout
    )
    assert lines() == ["w1"]
    results = json.loads(lab_command(fleet, "exec", file, "--cmd=hello", "-o", "json", status=1).stdout)
    assert [(one["returncode"], one["stdout"]) for one in results] == [(0, "hello $(HOME)\n"), (None, "")]

    file.write_text(topology({"a": node, "b": None}, "a:w1 b:w1", "a:w2 b:w2", name="once", defaults=HOSTS))
    lab_command(fleet, "deploy", file, "--timeout=500")
    assert lines() == ["w1"]
    [cluster] = fleet.home.get(Lab, "once", namespace="default").status.clusters
    pod = fleet[cluster].get(POD, "a", namespace="clab-once")
    fleet[cluster].exec(pod, ["touch", "/kept/stop"], check=False)
    eventually(
        lambda: fleet[cluster].get(POD, "a", namespace="clab-once")["status"]["containerStatuses"][0][
            "restartCount"
        ],
        timeout=60,
    )
    lab_command(fleet, "deploy", file, "--timeout=500")
    eventually(lambda: lines() == ["w1", "w1", "w2"], timeout=60)

    fleet[cluster].exec(pod, ["ip", "link", "delete", "w1"])  # The agent makes it anew.
    eventually(lambda: lines() == ["w1", "w1", "w2", "w1", "w2"], timeout=60)
    assert "exec line 2 (false) exited with 1: " in events(fleet[cluster], "ExecFailed")
    lab_command(fleet, "destroy", "--all")
    eventually(lambda: nothing_is_left(fleet), timeout=120)


def test_a_lab_with_a_bridge_names_a_port_binds_and_other_kinds_runs_over_two_clusters(fleet, tmp_path):
    def said(node, script):
        done = sh(fleet, "mixed", node, script)
        return (done.stdout + done.stderr).decode().strip()

    def fetching(host, port):
        return rf"printf 'GET / HTTP/1.0\r\n\r\n' | busybox nc -w 5 {host} {port} || true"

    h1, h3 = fleet.hosts.values()
    for image in images.launcher(), images.ceos(), images.without_a_shell():
        h3.load(image)
    services.route_pods_between(h1, h3)
    services.start_dns(fleet.stack, h1)
    services.start_proxy(fleet.stack, h3)
    own_secret = manifest(
        SECRET, "mgmt-kubeconfig", "wireloom", stringData={"value": (fleet.folder / "mgmt").read_text()}
    )

    emulated = {} if os.path.exists("/dev/kvm") else {"QEMU_CPU": "max"}
    nodes = {
        "Client": {
            "cmd": "sh -c 'cd /proc/sys/net/ipv4; cat ip_forward conf/e1/arp_ignore >/first; sh'",
            "sysctls": {"net.ipv4.ip_forward": 0, "net.ipv4.conf.default.arp_ignore": 1},
            "exec": ["ip address add 10.0.0.1/24 dev e1"],
        },
        "near": {
            "user": "1000",
            "binds": [
                "www:/www",
                "page:/rw",
                "page:/ro:ro",
                "key:/key:ro",
                "www:/fixed:ro",
                "page:/fixed/.hidden",
            ],
        },
        "store": {
            "cmd": "httpd -f -h /www",
            "binds": ["www:/www"],
            "ports": ["8080:80"],
            "exec": ["ip address add 10.0.0.2/24 dev e1"],
        },
        "switch": {"kind": "bridge"},
        "bare": {"image": "bare:1", "binds": ["page:/page"]},
        "vm": {
            "kind": "juniper_vjunosswitch",
            "image": "launcher:1",
            "cpu": 0.1,
            "env": {"QEMU_MEMORY": 1} | emulated,
        },
        "eos": {"kind": "arista_ceos", "image": "ceos:1", "cpu": 0.1, "memory": "64MB"},
    }
    links = "Client:e1 switch:p1", "store:e1 switch:p2", "vm:ge-0/0/1 eos:eth1", "vm:ge-0/0/0 switch:p3"
    (tmp_path / "www").mkdir()
    for name in "page", "key", "www/index.html", "www/.hidden":
        (tmp_path / name).write_text("old")
    (tmp_path / "key").chmod(0o600)
    (file := tmp_path / "mixed.clab.yml").write_text(topology(nodes, *links, name="mixed", defaults=HOSTS))
    places = "--place=Client=mgmt", "--place=near=mgmt", "--place=*=edge1"
    done = lab_command(fleet, "deploy", file, "--timeout=300", *places)

    assert said("Client", "hostname; cat /first").split() == ["Client", "0", "1"]
    eventually(lambda: "1 packets received" in said("Client", "ping -c 1 -W 1 -s 9000 10.0.0.2"), timeout=60)
    assert said("Client", "cat /sys/class/net/e1/mtu") == "9500"
    files = "/www/.hidden /www/new /rw /ro /fixed/index.html"
    saving = f"for file in {files}; do (echo new >$file) 2>&-; cat $file; echo; done"
    assert said("near", saving).split() == ["new", "new", "new", "old", "old"]
    assert said("near", "stat -c %a:%u /key") == "600:1000"
    assert said("vm", "cat /started") == (
        "--username admin --password admin@123 --hostname vm --connection-mode tc --trace eth0 eth1 eth2 lo 2"
    )
    found = {one["name"]: one for one in json.loads(lab_command(fleet, "inspect", file, "-o", "json").stdout)}
    assert "systemd.setenv=CEOS=1" in said("eos", "cat /started")
    config = said("eos", "cat /mnt/flash/startup-config")
    assert config.endswith(f"interface Management0\n   ip address {found['eos']['address']}/24\nend")
    assert f"ip route 0.0.0.0/0 {found['eos']['address'].rpartition('.')[0]}.1\n" in config

    [published] = found["store"]["ports"]
    assert published in done.stdout
    from_outside = fetching(*published.removesuffix("->80/tcp").split(":"))
    eventually(lambda: h1.run("sh", "-c", from_outside).endswith("old"), timeout=60)

    eventually(lambda: f"({found['near']['address']})" in said("Client", "ping -c 1 near"), timeout=60)
    assert "names do not resolve between the clusters edge1, mgmt" in done.stderr
    for secret in fleet.secret, fleet.home.create(own_secret):
        fleet.home.patch(secret, {"metadata": {"labels": {"labs.wireloom.io/pod-network": "flat"}}})
    for name in "store", "clab-mixed-store":
        eventually(lambda name=name: said("Client", fetching(name, 80)).endswith("old"), timeout=60)

    # A host's reboot gives a Pod a new sandbox, whose interfaces have no addresses.
    said("store", "echo saved >/www/index.html")
    sandbox = 'labels."io.kubernetes.pod.name"==store,labels."io.cri-containerd.kind"==sandbox'
    ctr = "ctr", "-n=k8s.io"
    h3.run(*ctr, "tasks", "kill", "--signal=KILL", h3.run(*ctr, "containers", "list", "-q", sandbox).strip())

    def has_restarted():
        [status] = fleet["edge1"].get(POD, "store", namespace="clab-mixed")["status"]["containerStatuses"]
        return status["restartCount"] and "running" in status["state"]

    eventually(has_restarted, timeout=90)
    eventually(lambda: said("Client", fetching("10.0.0.2", 80)).endswith("saved"), timeout=90)
    lab_command(fleet, "destroy", "--all")
    eventually(lambda: nothing_is_left(fleet), timeout=120)


def test_private_values_reach_the_node_as_text_and_stay_out_of_its_pod_and_redis(
    fleet, tmp_path, monkeypatch
):
    password = "abc #d'e\"f $(HOME)\ncmd: hunter2"
    node = {
        "cmd": 'sh -c \'printf %s "$$0" >/kept/cmd; sleep 3600\' "${PASSWORD}"',
        "binds": ["/kept"],
        "env": {"WORD": "${PASSWORD}"},
        "env-files": ["node.env"],
        "exec": ['sh -c \'printf %s "$$0" >/kept/exec\' "${PASSWORD}"'],
        "healthcheck": {"test": ["CMD", "grep", "-q", "${NEEDLE}", "/kept/exec"], "interval": 1},
    }
    monkeypatch.setenv("PASSWORD", password)
    monkeypatch.setenv("NEEDLE", "hunter2")
    (tmp_path / "node.env").write_text("TOKEN='swordfish #1'\r\n", encoding="utf-16")
    (file := tmp_path / "private.clab.yml").write_text(topology({"a": node}, name="private", defaults=HOSTS))
    lab_command(fleet, "deploy", file, "--timeout=500")
    heard = sh(fleet, "private", "a", 'cat /kept/cmd /kept/exec; printf %s "$WORD$TOKEN"').stdout.decode()
    assert heard == f"{password * 3}swordfish #1"
    [cluster] = fleet.home.get(Lab, "private", namespace="default").status.clusters
    pod = json.dumps(fleet[cluster].get(POD, "a", namespace="clab-private"))
    assert not re.search("hunter2|swordfish", pod + fleet.installation.redis_dump() + fleet.operator.output())
    lab_command(fleet, "destroy", "--all")
    eventually(lambda: nothing_is_left(fleet), timeout=120)


@contextmanager
def login(fleet, user, password):
    with paramiko.SSHClient() as client:
        client.set_missing_host_key_policy(paramiko.AutoAddPolicy())
        client.connect("127.0.0.1", fleet.port, user, password, look_for_keys=False, allow_agent=False)
        yield client


def ssh(fleet, user, password, command, stdin=""):
    with login(fleet, user, password) as client:
        feed, out, err = client.exec_command(command, timeout=60)
        if stdin:
            feed.write(stdin)
            feed.channel.shutdown_write()
        return (out.read() + err.read()).decode().strip(), out.channel.recv_exit_status()


def expect(channel, text):
    heard = ""
    channel.settimeout(60)
    while text not in heard:
        data = channel.recv(4096)
        assert data, heard
        heard += data.decode()
    return heard


def test_a_pool_keeps_two_labs_and_lets_whoever_acquires_one_log_in(fleet):
    def environments():
        return fleet.home.list(ProblemEnvironment, namespace="netcon")

    def spares():
        return {
            one.metadata.name
            for one in environments()
            if is_true(one, "Ready") and not is_true(one, "Assigned")
        }

    def labels(**given):
        return {"labels": {f"{NETCON}/{name}": value for name, value in given.items()}}

    nodes = {
        "pc_1": {"binds": ["config/motd:/motd"], "exec": ["ip address add 10.0.0.1/24 dev e1"]},
        "router": {"cmd": "dropbear -R -F -p 2022", "exec": ["ip address add 10.0.0.2/24 dev e1"]}
        | labels(sshUsername="operator", sshPassword="inside", sshPort="2022"),
        "judge": labels(adminOnly="true", execCommand="echo nothing", execCommandForAdmin="echo the answer"),
    }
    text = topology(nodes, "pc_1:e1 router:e1", defaults=HOSTS)
    fleet.home.apply(manifest(NAMESPACE, "netcon", None))
    files = fleet.home.create(manifest(CONFIG_MAP, "files", "netcon", data={"topology": text}))
    fleet.home.patch(fleet.secret, {"metadata": labels(workerClass="big")})
    spec = {
        "topologyFile": {"configMapRef": {"name": "files", "key": "topology"}},
        "configFiles": [{"configMapRef": {"name": "files", "key": "motd"}}],
        "workerSelectors": [{"matchLabels": labels(workerClass="big")["labels"]}],
    }
    pool = {"assignableReplicas": 2, "template": {"spec": spec}}
    problem = fleet.home.create(
        Problem.model_validate({"metadata": {"name": "ping", "namespace": "netcon"}, "spec": pool})
    )

    eventually(lambda: events(fleet.home, "DeployFailed"), timeout=60)
    assert set(events(fleet.home, "DeployFailed")) == {"ConfigMap files has no key motd"}
    assert not any(is_true(one, "Deployed") for one in environments())
    fleet.home.patch(files, {"data": {"motd": "welcome"}})
    first = eventually(lambda: len(spares()) == 2 and spares(), timeout=180)
    eventually(lambda: float(fleet.home.get(Worker, "edge1").info.cpu_used_percent) > 0)

    gateway = start_gateway(fleet)
    eventually(lambda: spares() == first)
    ticket = Allocator(fleet.home, "netcon").acquire("ping")
    mine, [other] = fleet.home.get(ProblemEnvironment, ticket.name, namespace="netcon"), first - {ticket.name}
    assert (ticket.host, ticket.port, Condition.of(mine, "Deployed").status) == (
        "127.0.0.1",
        fleet.port,
        True,
    )
    assert [
        (one.name, bool(one.management_ip_address and one.container_id)) for one in mine.status.containers
    ] == [(name, True) for name in nodes]
    assert any(
        one["metadata"]["name"].startswith(f"deploy-{ticket.name}-")
        for one in fleet.home.list(CONFIG_MAP, namespace="netcon")
    )

    user, password = ticket.user, ticket.password
    assert ssh(fleet, f"{user}_pc_1", password, "ping -qc1 10.0.0.2 >&- && cat /motd -; exit 3", "!") == (
        "welcome!",
        3,
    )
    assert ssh(fleet, f"{user}_router", password, "echo $USER $(hostname)") == ("operator router", 0)
    assert ssh(fleet, f"{user}_judge", password, "id") == (
        f"log in as {user}_NODE, with one of: pc_1, router",
        1,
    )
    for node in "1", "router":
        with login(fleet, user, password) as client:
            shell = client.invoke_shell(width=100, height=30)
            assert "judge" not in expect(shell, "Node: ")
            shell.send(f"judge\r{node}\r")
            expect(shell, "# ")
            shell.resize_pty(120, 40)
            shell.send('until [ "$(stty size)" = "40 120" ]; do sleep 0.1; done; exit 7\r')
            eventually(shell.exit_status_ready)
            assert shell.recv_exit_status() == 7
    with login(fleet, f"ncadmin_{other}_judge", "admin-secret") as client:
        expect(client.invoke_shell(), "the answer")
        with pytest.raises(paramiko.ChannelException):
            client.get_transport().open_channel("direct-tcpip", ("127.0.0.1", fleet.port), ("127.0.0.1", 0))
    assert "takes no command" in ssh(fleet, f"ncadmin_{other}_judge", "admin-secret", "id")[0]
    unassigned = fleet.home.get(ProblemEnvironment, other, namespace="netcon").status.password
    for wrong in (
        (user, "guess"),
        (f"nc_{other}", password),
        (f"nc_{other}", unassigned),
        (f"ncadmin_{ticket.name}", password),
        ("root", password),
    ):
        with pytest.raises(paramiko.AuthenticationException):
            ssh(fleet, *wrong, "id")

    eventually(lambda: len(spares()) == 2, "a replacement", timeout=180)
    namespace = fleet.home.get(Lab, ticket.name, namespace="netcon").status.namespace
    with login(fleet, f"{user}_pc_1", password) as client:
        Allocator(fleet.home, "netcon").release(ticket.name)
        assert b"has been released" in client.exec_command("id")[2].read()
    eventually(lambda: len(environments()) == 2 and not fleet["edge1"].get(NAMESPACE, namespace), timeout=120)
    seen = gateway.output() + fleet.operator.output() + fleet.installation.redis_dump()
    assert not re.search(f"{password}|admin-secret|welcome", seen)

    fleet.home.delete(problem)
    eventually(lambda: not environments() and nothing_is_left(fleet), timeout=180)
    eventually(
        lambda: (
            [one["metadata"]["name"] for one in fleet.home.list(CONFIG_MAP, namespace="netcon")] == ["files"]
        )
    )


def start_gateway(fleet):
    asyncssh.generate_private_key("ssh-ed25519").write_private_key(key := fleet.folder / "host-key")
    kubeconfig = fleet.account("mgmt", "gateway", printed("lab", "rbac", "gateway"))
    flags = f"--listen=127.0.0.1:{fleet.port}", f"--host-key={key}", f"--kubeconfig={kubeconfig}"
    env = os.environ | {"WIRELOOM_LAB_ADMIN_PASSWORD": "admin-secret", "WIRELOOM_LOG_LEVEL": "debug"}
    gateway = forked.Forked("gateway", ["lab", "gateway", *flags], env=env, log=fleet.folder / "gateway.log")
    fleet.stack.enter_context(gateway)
    eventually(lambda: "listening" in gateway.output(), timeout=60)
    return gateway
