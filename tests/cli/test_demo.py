"""`wireloom demo`, run as a user runs it. A run is slow, so each test takes all that it can from one.

deploy/test_install.py runs `wireloom demo --once`, from the wheel.
"""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from support.installation import WIRELOOM, eventually
from support.system.pods import needs_node

from wireloom.cli.demo.flower import Flower
from wireloom.local import Process, find

pytestmark = pytest.mark.servers

PF_EXITING = 0x4

FAILING_DEMO = """
import sys
from wireloom.cli import main
from wireloom.cli.demo import environment

def impatient(self, check, what, timeout=120, wait=environment.Demo.wait):
    if "reconciled" in what:
        wait(self, lambda: "out of sprockets" in str(self.log_tails()), "a run to fail")
        timeout = 0
    return wait(self, check, what, timeout)

environment.APP, environment.Demo.wait = sys.argv.pop(), impatient
main()
"""

FAILING_APP = """
from wireloom import App, Kind

app = App()

@app.controller(Kind("example.com/v1", "Widget"))
def widget(ctx, key):
    raise ValueError("out of sprockets")
"""


def living_processes():
    """The parent of each, as an id and a start time, since ids come round quickly on a busy machine.

    Zombies count as dead: in a container, nothing may collect an orphan.
    """
    psutil.process_iter.cache_clear()  # psutil would keep the start time of an id's earlier holder.
    table = [one.info for one in psutil.process_iter(["pid", "ppid", "status", "create_time"])]
    known = {row["pid"]: (row["pid"], row["create_time"]) for row in table}
    return {
        known[row["pid"]]: known.get(row["ppid"]) for row in table if row["status"] != psutil.STATUS_ZOMBIE
    }


def is_exiting(pid):
    """A node's init that has been killed lasts until the machine's own init collects the node's orphans."""
    try:
        flags = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[6])
    except OSError:
        return not psutil.pid_exists(pid)
    return bool(flags & PF_EXITING)


class User:
    """Someone with settings of their own, any of which would break a demo that used it."""

    def __init__(self, folder):
        self.home, self.temporary, self.log = folder / "home", folder / "temp files", folder / "demo.log"
        self.home.mkdir()
        self.temporary.mkdir()
        self.environment = {
            **os.environ,
            "TMPDIR": str(self.temporary),
            "KUBECONFIG": str(self.home / "missing"),
            "WIRELOOM_REDIS": f"unix://{self.home}/missing",
            "WIRELOOM_CONTEXT": "missing",
            "WIRELOOM_CLUSTER_NAME": "production",
            "WIRELOOM_SECRET_NAMESPACE": "elsewhere",
        }
        self.demo = None
        self.family = set()
        self.names = {}  # so that a failure says what was left

    def start(self, *command):
        self.demo = Process("demo", command, env=self.environment, log=self.log, cwd=self.home)
        self.family = {one for one in living_processes() if one[0] == self.demo.pid}

    def wait(self, check):
        """Meanwhile, note every process that the demo starts."""

        def note_and_check():
            self.family |= {pid for pid, parent in living_processes().items() if parent in self.family}
            for one in self.family - self.names.keys():
                with suppress(psutil.Error):
                    self.names[one] = " ".join(psutil.Process(one[0]).cmdline())
            return check()

        eventually(note_and_check, "the demo", timeout=300)

    def wait_for(self, text):
        self.wait(lambda: text in self.demo.output() or not self.demo.running)
        assert text in self.demo.output()

    def exit_status(self):
        self.wait(lambda: not self.demo.running)
        assert "Traceback" not in self.demo.output().partition("The log of")[0]
        return self.demo.returncode

    def leftovers(self):
        assert len(self.family) > 5  # or this would prove nothing
        left = self.family & living_processes().keys()
        alive = [self.names.get(one, one) for one in left if not is_exiting(one[0])]
        return [*alive, *self.temporary.iterdir(), *self.home.iterdir()]

    def paste(self, *lines):
        """Into a shell with no `wireloom` on its PATH."""
        environment = self.environment | {"PATH": os.defpath, "HOME": str(self.home)}
        shell = ["sh", "-ec", "\n".join(lines)]
        done = subprocess.run(shell, env=environment, cwd="/", capture_output=True, text=True, timeout=60)
        assert done.returncode == 0, f"{lines}: {done.stderr}"
        return done.stdout


@pytest.fixture
def user(tmp_path):
    for program in ("etcd", "kube-apiserver", "kubectl", "redis-server"):
        find(program)
    someone = User(tmp_path)
    yield someone
    if someone.demo:
        someone.demo.kill()
        print(someone.demo.output())  # pytest shows it if the test failed


@needs_node
def test_the_wiring_demo_pings_and_leaves_nothing(user):
    def own_mounts():
        return [
            line
            for line in Path("/proc/mounts").read_text().splitlines()
            if user.temporary.parent.name in line
        ]

    user.start(*WIRELOOM, "demo", "--wiring", "--once")
    assert user.exit_status() == 0
    assert user.demo.output().count("3 packets received") == 2
    assert user.leftovers() + own_mounts() == []


def test_the_wiring_demo_says_what_the_machine_lacks(user):
    user.environment["PATH"] = str(user.home)
    user.start(*WIRELOOM, "demo", "--wiring", "--once")
    assert user.exit_status() == 1
    assert re.search(r"the wiring demo needs (Linux|root|cgroups|.*containerd)", user.demo.output())


@pytest.mark.system
def test_a_failing_step_ends_it_with_the_logs_and_leaves_nothing(user, tmp_path):
    (tmp_path / "failing.py").write_text(FAILING_APP)
    user.start(sys.executable, "-c", FAILING_DEMO, "demo", "--once", tmp_path / "failing.py")
    assert user.exit_status() == 1
    assert user.leftovers() == []
    output = " ".join(user.demo.output().split())
    assert 'the step "Create 20 Widgets in each cluster" failed' in output
    assert "mgmt/default/widget-01" in output.rpartition("failed:")[2]
    assert "out of sprockets" in output
    assert "Every step passed" not in output


def test_it_passes_and_stays_up_with_commands_that_work_until_ctrl_c(user):
    user.start(*WIRELOOM, "demo")
    user.wait_for("Ctrl-C stops")
    output = user.demo.output()
    assert len(re.findall(r"^  ok +\d+\.\d+ s ", output, re.MULTILINE)) == 12  # the last replaces a worker
    assert "revision v2 is halted at stage 1 of 2 (ring=canary)" in output

    cd, *commands = output.partition("another shell\n")[2].partition("\n\n")[0].splitlines()
    answers = {command: user.paste(cd, command) for command in commands}

    def command_with(words):
        (command,) = (command for command in commands if f"{words} " in f"{command} ")
        return command

    assert all(name in answers[command_with("cluster list")] for name in ("mgmt", "edge1", "edge2"))
    assert answers[command_with("doctor")].endswith("Faults: 0. Warnings: 0. Unchecked: 0.\n")
    assert "worker" in answers[command_with("wireloom status")]
    assert "revision v2 was aborted" in answers[command_with("rollout status")]
    assert "widget-20" in answers[command_with("get widgets")]
    eventually(lambda: 'size: "42"' in user.paste(cd, command_with("configmap widget-01")))
    eventually(lambda: "widget-02" in user.paste(cd, command_with("get configmaps")))

    port, name, password = re.search(r"http://127.0.0.1:(\d+) +\(user (\w+), password (\w+)", output).groups()
    assert Flower(int(port), name, password).reconciles_of("edge1/default/widget-01")
    assert not Flower(int(port), name, "wrong").is_up()
    kubeconfigs = dict(re.findall(r"^  (\w+) +(.+/kubeconfig)$", output, re.MULTILINE))
    assert list(kubeconfigs) == ["mgmt", "edge1", "edge2"]
    assert all(f"current-context: {name}" in Path(path).read_text() for name, path in kubeconfigs.items())

    os.killpg(user.demo.pid, signal.SIGINT)
    assert user.exit_status() == 0
    assert user.leftovers() == []


@pytest.mark.system
def test_ctrl_c_during_a_step_leaves_nothing(user):
    user.start(*WIRELOOM, "demo", "--once")
    user.wait(lambda: len(list(user.temporary.glob("*kube-apiserver*/log"))) == 3 and len(user.family) > 5)
    os.killpg(user.demo.pid, signal.SIGINT)
    assert user.exit_status() == 130
    assert user.leftovers() == []


@pytest.mark.system
def test_sigkill_leaves_nothing(user):
    user.start(*WIRELOOM, "demo")
    user.wait_for("Register the members")
    assert user.leftovers()
    user.demo.kill()
    eventually(lambda: not user.leftovers(), "the demo's processes and files to go")
