"""What a node's Pod says of it, and who may log in to it."""

import pytest
from wireloom.operators.labs.decisions.status import of_node
from wireloom.operators.labs.gateway.logins import ByExec, BySrCli, BySsh, User, access_method

from .files import read, topology

RUNNING = {"containerStatuses": [{"name": "node", "ready": True, "state": {"running": {}}}]}
NO_IMAGE = {"containerStatuses": [{"name": "node", "state": {"waiting": {"reason": "ErrImagePull"}}}]}
NO_PROGRAM = "failed to create task: " * 10 + 'unable to start container process: exec: "x": not found'


def crashing(name, **last):
    status = {
        "name": name,
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {"terminated": last},
    }
    return {"containerStatuses" if name == "node" else "initContainerStatuses": [status]}


@pytest.mark.parametrize(
    ("status", "config", "state", "message"),
    [
        (RUNNING, None, "Ready", ""),
        (
            RUNNING | {"conditions": [{"type": "Ready", "status": "False"}]},
            None,
            "Starting",
            "host may be down",
        ),
        ({"phase": "Failed", "reason": "OutOfcpu"}, None, "Failed", "OutOfcpu"),
        (NO_IMAGE, None, "Failed", "ErrImagePull"),
        (crashing("node", exitCode=3), None, "Failed", "CrashLoopBackOff: it exited with 3"),
        (crashing("node", exitCode=128, message=NO_PROGRAM), None, "Failed", 'Off: exec: "x": not found'),
        (
            crashing("set-up", exitCode=1, message="no /dev/kvm\n"),
            None,
            "Failed",
            "set-up failed: no /dev/kvm",
        ),
        (RUNNING, "pending", "Starting", "being loaded"),
        (RUNNING, "failed", "Failed", "was rejected"),
        (RUNNING, "loaded", "Ready", ""),
    ],
)
def test_a_nodes_state(status, config, state, message):
    pod = {"metadata": {"name": "a"}, "spec": {"nodeName": "h"}, "status": status}
    srlinux = config and {"status": {"startup-config": {"phase": config}}}
    found = of_node(read(topology("a")).nodes["a"], "edge1", pod, srlinux)
    assert found.state == state
    assert message in (found.message or "")


@pytest.mark.parametrize(
    ("name", "kind", "labels", "method"),
    [
        ("nc_lab", "linux", {}, ByExec(None)),
        ("nc_lab", "nokia_srlinux", {}, BySrCli()),
        ("nc_lab", "nokia_srlinux", {"sshUsername": "admin", "sshPassword": "changed"}, BySrCli()),
        ("nc_lab", "nokia_srlinux", {"execCommand": "menu"}, ByExec(["menu"])),
        ("nc_lab", "nokia_srlinux", {"accessMethod": "ssh"}, BySsh("admin", "NokiaSrl1!", 22, "srbase-mgmt")),
        ("nc_lab", "linux", {"sshUsername": "u", "sshUsernameForAdmin": "root"}, BySsh("u", "", 22)),
        ("ncadmin_lab", "linux", {"sshUsername": "u", "sshUsernameForAdmin": "root"}, BySsh("root", "", 22)),
        (
            "ncadmin_lab",
            "nokia_srlinux",
            {"accessMethod": "exec", "execCommand": "sr_cli"},
            ByExec(["sr_cli"]),
        ),
    ],
)
def test_labels_choose_the_access_method(name, kind, labels, method):
    prefixed = {f"netcon.janog.gr.jp/{label}": value for label, value in labels.items()}
    assert access_method(User.parse(name), prefixed | {"clab-node-kind": kind, "": "stray"}) == method


@pytest.mark.parametrize("name", ["nc", "nc_", "nc__a", "admin_lab", "nc_../other", "nc_Lab"])
def test_a_malformed_user_is_nobody(name):
    assert User.parse(name) is None
