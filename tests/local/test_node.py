"""Local nodes keep to themselves, and leave nothing behind."""

import http.client
import os
import signal
import ssl
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from support.api import POD, ROOT, Api
from support.installation import eventually
from support.system.pods import needs_node, start_pod

from wireloom import Client, Kind, WireloomError
from wireloom.local import Node, Process
from wireloom.local.node.cgroups import Limits

NODE = Kind("v1", "Node")
SYSCTLS = ("vm/overcommit_memory", "kernel/panic", "kernel/panic_on_oops", "net/ipv4/ip_forward")

OWNER = """
import signal
from support.api import Api
from support.system.pods import start_pod
from wireloom.local import LocalFleet, Node

with LocalFleet(["own"]) as fleet, Node(fleet["own"], "orphan") as node:
    start_pod(Api(node.server), node, "orphan")
    print("running", node.pid, node.folder, flush=True)
    signal.pause()
"""


def host_settings():
    return [Path("/proc/sys", name).read_text() for name in SYSCTLS], os.uname().nodename


class Traces:
    """What a running node has on the machine."""

    def __init__(self, pid, folder):
        self.folder = folder
        self.cgroups = [*Path("/sys/fs/cgroup").rglob(folder.name)]
        members = (file.read_text().split() for top in self.cgroups for file in top.rglob("cgroup.procs"))
        self.processes = {Path("/proc", member) for group in members for member in group}
        assert Path("/proc", str(pid)) in self.processes
        assert "sleep\n" in {self._name(process) for process in self.processes}
        assert str(folder) not in Path("/proc/self/mounts").read_text()

    def left(self):
        """Namespaces and their mounts go with the last process in them."""
        paths = [self.folder, *self.cgroups, *(process / "ns/mnt" for process in self.processes)]
        return [path for path in paths if path.exists()]

    @staticmethod
    def _name(process):
        try:
            return (process / "comm").read_text()
        except OSError:
            return ""


@needs_node
def test_nodes_of_two_clusters_reach_only_each_other_and_leave_nothing(servers):
    before, api = host_settings(), Api(servers["edge1"])
    with Node(servers["edge1"], "one") as one, Node(servers["edge2"], "two") as two:
        pod = start_pod(api, one, "on-one")
        assert pod["status"]["hostIP"] == one.address
        assert "default" not in one.run("ip", "route")
        assert two.run("ctr", "-n=k8s.io", "containers", "list", "-q") == ""
        ping = ("busybox", "ping", "-c1", f"-I{one.address}", two.address)
        with pytest.raises(WireloomError, match="status 1"):
            one.run(*ping, "-W1")
        one.connect(two)
        assert "1 packets received" in one.run(*ping)
        with Client(one.server.kubeconfig) as client:
            assert client.exec(pod, ["hostname"]).stdout == b"on-one\n"

        kubelet = http.client.HTTPSConnection("127.0.0.1", one.port, context=ssl._create_unverified_context())
        kubelet.request("GET", "/pods")
        assert kubelet.getresponse().status == 401
        kubelet.close()

        assert host_settings() == before
        traces = Traces(one.pid, one.folder)
    api.clean()
    assert traces.left() == []


@needs_node
def test_pods_outlive_a_crash_of_containerd_or_the_kubelet_and_endless_crashes_are_named(servers):
    def started(program):
        with suppress(psutil.NoSuchProcess):
            children = psutil.Process(node.pid).children()
            return [one for one in children if one not in crashed and one.name() == program]

    def crash(program):
        [process] = eventually(lambda: started(program), f"{program} to start")
        process.kill()
        crashed.append(process)

    api, crashed = Api(servers["edge1"]), []
    with Node(servers["edge1"], "shaky") as node, Client(node.server.kubeconfig) as client:
        before = start_pod(api, node, "before")
        client.exec(before, ["touch", "/same-container"])
        crash("containerd")
        crash("kubelet")
        start_pod(api, node, "after")
        assert client.exec(before, ["ls", "/same-container"]).stdout == b"/same-container\n"
        assert "containerd exited with status -9: starting it again" in node.process.output()

        with pytest.raises(WireloomError, match="the node 'shaky' has stopped"):
            eventually(lambda: crash("kubelet"), "the node to give up")
        with pytest.raises(WireloomError, match="kubelet exited with status -9, and 5 times within 60 s"):
            node.run("true")
    api.clean()


@needs_node
def test_a_node_takes_no_resize_which_would_crash_its_kubelet(servers):
    def asking(cpu):
        return {"name": "main", "resources": {"requests": {"cpu": cpu}}}

    api = Api(servers["edge1"])
    with Node(servers["edge1"], "steady") as node:
        container = asking("10m") | {"image": node.image, "imagePullPolicy": "Never"}
        spec = {"nodeName": node.name, "containers": [container], "terminationGracePeriodSeconds": 0}
        api.create(POD, "sized", spec=spec)
        eventually(lambda: api.get(POD, "sized")["status"]["phase"] == "Running", timeout=60)
        with pytest.raises(WireloomError, match="node without support for resize"):
            api.patch(POD, "sized", {"spec": {"containers": [asking("20m")]}}, subresource="resize")
    api.clean()


@needs_node
def test_a_privileged_pod_is_stopped_by_the_limits_of_its_node(servers):
    """Each Pod ends by itself, a little past its limit, so it would do no harm with none."""

    def outcome(name, *command):
        container = {"name": "main", "image": node.image, "imagePullPolicy": "Never", "command": command}
        container |= {"securityContext": {"privileged": True}}
        api.create(
            POD, name, spec={"nodeName": node.name, "restartPolicy": "Never", "containers": [container]}
        )
        eventually(lambda: api.get(POD, name)["status"]["phase"] in ("Succeeded", "Failed"), timeout=120)
        return api.get(POD, name)["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"]

    def allocate(mebibytes):
        return "dd", "if=/dev/zero", "of=/dev/null", f"bs={mebibytes}M", "count=1"

    def fork(count):
        return "sh", "-c", f"for one in $(seq {count}); do sleep 60 & done"

    api = Api(servers["edge1"])
    with Node(servers["edge1"], "small", Limits(memory=384 << 20, processes=300)) as node:
        assert api.get(NODE, node.name)["status"]["allocatable"]["memory"] == "384Mi"
        assert outcome("modest-memory", *allocate(32)) == 0
        assert outcome("greedy-memory", *allocate(512)) == 128 + signal.SIGKILL
        assert outcome("modest-forks", *fork(20)) == 0
        assert outcome("greedy-forks", *fork(400)) == 2  # the shell's status when it cannot fork
    api.clean()


@needs_node
def test_a_node_goes_when_its_owner_is_killed(tmp_path):
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "tests")}
    with Process("owner", [sys.executable, "-c", OWNER], env=environment, log=tmp_path / "log") as owner:
        eventually(lambda: "running " in owner.output() or not owner.running, timeout=120)
        assert owner.running, owner.output()
        pid, folder = owner.output().split()[-2:]
        traces = Traces(pid, Path(folder))
        owner.kill()
    eventually(lambda: not traces.left(), "the node to be cleaned up")


@needs_node
def test_what_is_missing_is_named(servers, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(WireloomError, match=r"needs busybox \(Debian's busybox-static\), containerd"):
        Node(servers["mgmt"], "unmade")
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    assert Node.missing() == ["root"]
