"""No process that runs keys shares what an operator opens with another."""

import os
import shutil
import signal
from collections import defaultdict

import psutil
import pytest
from support.api import ROOT, WIDGET
from support.installation import eventually
from support.kube.mock import MockServer, reply

APP = ROOT / "tests/apps/connected.py"


@pytest.fixture
def service():
    """It answers with the last part of the path, and notes which processes have used each connection."""

    def echo(handler):
        _, pid, word = handler.path.split("/")
        server.users[handler].add(pid)
        reply(word.encode())(handler)

    with MockServer(*[echo] * 10_000) as server:
        server.users = defaultdict(set)
        yield server


def reconciled(home, *names):
    """Returns the ids of the processes that did it."""
    for name in names:
        home.widget(name)

    def notes():
        found = [home.get(WIDGET, name)["metadata"].get("annotations") for name in names]
        return all(found) and found

    found = eventually(notes, timeout=15)
    assert [one["facts"] for one in found] == [f"{n} {n} hello first thread=True file=True" for n in names]
    return {int(one["pid"]) for one in found}


def assert_nothing_shared(service):
    assert {len(pids) for pids in service.users.values()} == {1}


@pytest.mark.parametrize("pool", ["prefork", "threads"])
def test_the_processes_of_a_run_share_nothing(installation, home, service, pool):
    options = {"test_url": service.url, "pool": pool, "concurrency": 2, "threads": 1, "workers": 2}
    installation.start("run", APP, "--greeting", "hello", **options)
    reconciled(home, *(f"w{number}" for number in range(20)))
    assert_nothing_shared(service)


def test_a_replaced_process_connects_anew_and_runs_the_code_that_its_worker_began_with(
    installation, home, service, tmp_path
):
    app = shutil.copy(APP, tmp_path / "my.operator.py")
    *_, worker = installation.start_all(app, test_url=service.url, greeting="hello", concurrency=1)
    [first] = reconciled(home, "before")
    assert psutil.Process(first).parent().ppid() == worker.pid

    app.write_text(APP.read_text().replace('"first"', '"second"'))
    (outage := tmp_path / "database-is-down").touch()
    os.kill(first, signal.SIGKILL)
    eventually(lambda: "the database is down" in worker.output())
    outage.unlink()
    assert reconciled(home, "after") != {first}
    assert_nothing_shared(service)


@pytest.mark.parametrize(
    ("source", "args", "status", "message"),
    [
        ("import os\nos._exit(3)", [], 1, "the process that imports the APPs has ended"),
        ("from wireloom import App\napp = App()", ["--no-such-flag"], 2, "No such option: --no-such-flag"),
    ],
)
def test_what_goes_wrong_in_the_importing_process_is_told(
    installation, tmp_path, source, args, status, message
):
    (tmp_path / "op.py").write_text(source)
    done = installation.cli("worker", tmp_path / "op.py", *args)
    assert (done.returncode, message in done.stderr) == (status, True), done.stderr
