"""How a startup config reaches a node: by exec, or on request over SSH."""

import subprocess

import paramiko
import pytest
from support.deployed import events
from wireloom.operators.srlinux.device.exec_session import ExecSession
from wireloom.operators.srlinux.device.session import NoAnswer, Rejected

from . import containers
from .containers import STATE
from .device import CHECKPOINT, HOST_KEYS, LISTING, hang_up
from .nodes import phase

SOURCE = "source /tmp/startup-config/config.cli"
GREETING = ["environment cli-engine type basic", "environment complete-on-space false"]


class Direct:
    """A context that has only one container to run commands in."""

    def __init__(self):
        self.node = containers.Container()
        self.session = ExecSession(self, {"spec": {"containers": [{"name": "srl"}]}}, 1)

    def exec(self, pod, words, **_):
        return self.node.run(words)


@pytest.mark.parametrize("settings", [{}, {"srlinux_reach": "auto"}])
def test_by_default_the_host_at_the_pods_address_is_not_dialled(start, settings):
    bench = start(**settings)
    node = bench.boot("srl", file="config.cli")
    bench.fleet.assert_idempotent()
    assert node.heard == [STATE, SOURCE, "commit save", LISTING, CHECKPOINT]
    assert (phase(bench.home, "srl"), node.saved, bench.hosts["srl"].callers) == ("loaded", [SOURCE], [])


@pytest.mark.parametrize("step", ["source", "commit"])
@pytest.mark.parametrize(
    ("answer", "quoted"),
    [
        ((1, "", "At line 2: Parsing error: Unknown token 'interfce'\n"), "Unknown token 'interfce'"),
        ((0, "Error: Commit failed\n", ""), "Commit failed"),
        ((0, "Error in path: .interface\n    [FailedPrecondition] no VLAN\n", ""), "no VLAN"),
        ((0, "", "Failed to parse value 'None'\n"), "Failed to parse"),
        ((3, "", ""), "exit status 3"),
    ],
)
def test_a_failure_is_seen_however_it_is_reported_and_nothing_is_kept(step, answer, quoted):
    direct = Direct()
    direct.node.faults[step] = lambda: answer
    with pytest.raises(Rejected, match=quoted):
        direct.session.load(SOURCE)
    assert (direct.node.saved, direct.node.candidate) == ([], [])


def test_a_warning_is_no_failure():
    direct = Direct()
    direct.node.faults["source"] = lambda: (0, "Executed 2 lines\n", "Warning: this leaf is deprecated\n")
    direct.session.load(SOURCE)
    assert direct.node.saved == [SOURCE]


def too_slow():
    raise subprocess.TimeoutExpired("sr_cli", 1)


@pytest.mark.parametrize(
    ("step", "fault"),
    [
        (STATE, lambda: (1, "", "Error: cannot connect\n")),
        ("source", lambda: (1, "", "Error: Server is starting\n")),
        ("source", lambda: (137, "", "")),
        ("commit", too_slow),
    ],
)
def test_a_node_that_is_starting_or_dying_has_rejected_nothing(step, fault):
    direct = Direct()
    direct.node.faults[step] = fault
    with pytest.raises(NoAnswer):
        direct.session.load(SOURCE)
    assert direct.node.saved == []


def test_a_booting_node_is_waited_for_and_a_rejected_config_is_not_retried(bench):
    node = bench.boot("srl", file="config.cli")
    node.stage = "starting"
    bench.fleet.settle(check=False)
    assert (phase(bench.home, "srl"), node.heard) == ("pending", [])
    assert "initial configuration" in events(bench.home, "ConfigPending")[0]

    node.stage = "loaded initial configuration"
    node.faults["commit"] = lambda: (0, "Error: Commit failed\n", "")
    bench.fleet.assert_idempotent()
    assert (phase(bench.home, "srl"), node.heard) == ("failed", [STATE, SOURCE, "commit save", "discard now"])
    assert "Commit failed" in events(bench.home, "ConfigFailed")[0]


@pytest.mark.parametrize("pinned", [False, True])
def test_a_host_with_another_key_is_sent_no_password(start, pinned):
    own_key = f"ssh-rsa {paramiko.RSAKey.generate(1024).get_base64()} root@srl"
    bench = start(srlinux_reach="direct", srlinux_host_keys=own_key * pinned)
    bench.boot("srl", file="config.cli").host_keys = HOST_KEYS if pinned else own_key
    bench.boot("keyless").host_keys = ""
    bench.fleet.settle(check=False)
    assert "key is not the node's" in events(bench.home, "ConfigPending", "srl")[0]
    assert "key" in events(bench.home, "ConfigPending", "keyless")[0]
    assert bench.hosts["srl"].callers
    assert [host.passwords for host in bench.hosts.values()] == [[], []]


def test_over_ssh_a_dropped_session_is_retried_and_a_rejected_config_is_not(start):
    bench = start(srlinux_reach="direct")
    bench.boot("flaky", file="config.cli")
    device = bench.hosts["flaky"]
    device.interactive_only, device.faults["source"] = True, hang_up
    bench.fleet.reconcile("mgmt/default/flaky", controller="srlinux-node")
    with pytest.raises(Exception, match="before the prompt"):
        bench.fleet.reconcile("mgmt/default/flaky", controller="srlinux-config")
    assert phase(bench.home, "flaky") == "pending"
    device.heard.clear()
    bench.fleet.settle()
    load = ["enter candidate private", SOURCE]
    assert device.heard == [*GREETING, *load, "commit save", LISTING, CHECKPOINT, "quit"]
    assert phase(bench.home, "flaky") == "loaded"

    bench.boot("wrong", file="config.cli")
    device = bench.hosts["wrong"]
    device.faults["source"] = lambda: "Parsing error: Unknown token 'interfce'"
    bench.fleet.assert_idempotent()
    assert (phase(bench.home, "wrong"), device.heard[2:]) == ("failed", [*load, "discard now", "quit"])
    assert "Unknown token 'interfce'" in events(bench.home, "ConfigFailed", "wrong")[0]


def test_the_password_can_be_changed(start):
    bench = start(srlinux_password="another-one", srlinux_reach="direct")
    bench.boot("srl")
    bench.fleet.settle(check=False)
    assert "check --srlinux-username" in events(bench.home, "ConfigPending")[0]
    device = bench.hosts["srl"]
    device.password = "another-one"
    bench.fleet.settle()
    assert (phase(bench.home, "srl"), device.loads, device.checkpoints) == ("not-provided", [], ["initial"])
