"""`wireloom run`, and what it and the single roles say when they cannot start."""

import json
import os
import signal

import psutil
import pytest
from support.api import ROOT, WIDGET
from support.installation import eventually

from wireloom.local import free_port
from wireloom.store import Store

APP = ROOT / "tests/apps/cli_widgets.py"


@pytest.fixture(autouse=True)
def state_file(installation, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return tmp_path / "state/wireloom" / f"{installation.name}.redis"


def start_private(installation, state_file, *args, processes):
    """Returns the run and its private Redis."""
    stale = state_file.read_text() if state_file.exists() else ""
    run = installation.start("run", *args, redis="")
    eventually(lambda: state_file.exists() and state_file.read_text() not in ("", stale))
    store = Store(state_file.read_text(), installation.name)
    eventually(lambda: len(store.heartbeats.alive()) == processes)
    return run, store


def living():
    """The parent and the command line of each process."""
    return {
        one.pid: (one.info["ppid"], " ".join(one.info["cmdline"] or ()))
        for one in psutil.process_iter(["ppid", "status", "cmdline"])
        if one.info["status"] != psutil.STATUS_ZOMBIE
    }


def descendants(pid, among):
    children = [child for child, (parent, _) in among.items() if parent == pid]
    return {*children, *(one for child in children for one in descendants(child, among))}


def is_reconciled(installation, name):
    return "status" in installation["mgmt"].get(WIDGET, name)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda one: one.name)
def test_run_reconciles_and_leaves_nothing_behind(installation, state_file, number):
    installation["mgmt"].widget("blue")
    run, _ = start_private(installation, state_file, APP, "--workers", "2", "--concurrency", "1", processes=4)
    eventually(lambda: is_reconciled(installation, "blue"))
    everyone = living()
    family = descendants(run.pid, everyone)
    password = state_file.read_text().split(":")[2].partition("@")[0]
    assert len(family) >= 7  # Redis, four roles and two pools
    assert not any(password in everyone[pid][1] for pid in family)

    os.kill(run.pid, number)

    eventually(lambda: not {run.pid, *family} & living().keys(), timeout=15)
    assert password not in run.output()
    assert {json.loads(line)["role"] for line in run.output().splitlines()} >= {"run", "watcher", "worker"}
    if number != signal.SIGKILL:
        assert run.returncode == 0
        assert not state_file.exists()


def test_other_commands_find_the_private_redis_of_a_live_run_only(installation, state_file):
    run, _ = start_private(installation, state_file, processes=2)
    assert state_file.stat().st_mode & 0o777 == 0o600

    def roles():
        rows = json.loads(installation.cli("status", "-o", "json", redis="").stdout)
        return [row["role"] for row in rows if row["type"] == "process"]

    eventually(lambda: roles() == ["scheduler", "watcher"])

    second = installation.cli("run", redis="")
    assert (second.returncode, second.stderr.count("\n")) == (1, 1)
    assert "already running" in second.stderr
    assert state_file.exists()

    run.kill()
    assert "start `wireloom run`" in installation.cli("status", redis="").stderr
    start_private(installation, state_file, processes=2)


@pytest.mark.system
def test_roles_and_the_private_redis_are_restarted_when_they_die(installation, state_file):
    run, store = start_private(installation, state_file, APP, "--concurrency", "1", processes=3)
    everyone, roles = living(), {process.pid for process in store.heartbeats.alive()}
    pools = {one for role in roles for one in descendants(role, everyone)}
    (redis,) = (pid for pid in descendants(run.pid, everyone) if "redis-server" in everyone[pid][1])
    for pid in (*roles, redis):
        os.kill(pid, signal.SIGKILL)

    installation["mgmt"].widget("blue")
    eventually(lambda: is_reconciled(installation, "blue"))
    assert not pools & living().keys()


def assert_one_message(done, status, *parts):
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (status, "", 1), done.stderr
    assert all(part in done.stderr for part in parts), done.stderr


@pytest.mark.parametrize("command", ["run", "flower", "get pods"])
def test_an_unreachable_redis_is_one_message(installation, command):
    done = installation.cli(*command.split(), redis=f"redis://:hunter2@127.0.0.1:{free_port()}")
    assert_one_message(done, 1, "cannot reach Redis at 127.0.0.1", "correct --redis")
    assert "hunter2" not in done.stderr


@pytest.mark.parametrize("command", ["run", "watcher", "cluster remove edge1"])
def test_an_unreachable_home_cluster_is_one_message(installation, tmp_path, command):
    home, kubeconfig = installation.servers["mgmt"], tmp_path / "stopped"
    kubeconfig.write_text(home.kubeconfig.read_text().replace(home.url, f"https://127.0.0.1:{free_port()}"))
    done = installation.cli(*command.split(), kubeconfig=kubeconfig)
    assert_one_message(done, 1, "the home cluster cannot be used", "--kubeconfig")


@pytest.mark.parametrize("command", ["run", "worker"])
def test_an_app_that_does_not_import_is_one_message(installation, tmp_path, command):
    (tmp_path / "faulty.py").write_text("\nimport no_such_library\n")
    assert_one_message(installation.cli(command, tmp_path / "faulty.py"), 2, "no_such_library", "line 2")
