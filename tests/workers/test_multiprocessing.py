"""Reconcilers start processes in any way, and Wireloom does not depend on the default start method."""

import shutil
import sysconfig
import tempfile
from pathlib import Path

import pytest
from support.api import ROOT, WIDGET
from support.installation import eventually

from wireloom.local import Process

APP = ROOT / "tests/workers/multiprocessing_widgets.py"
METHODS = "fork", "spawn", "forkserver"
AS_ON_MACOS = """
import billiard, multiprocessing
billiard.set_start_method("spawn")
multiprocessing.set_start_method("spawn")
print("the default is spawn", flush=True)
"""

pytestmark = pytest.mark.system


@pytest.fixture
def temporary():
    """Not `tmp_path`, which is too long for the fork server's socket."""
    with tempfile.TemporaryDirectory() as folder:
        yield folder


def start(installation, *args, **variables):
    """The installed script, since a spawned process imports its parent's main module again."""
    script, folder = Path(sysconfig.get_path("scripts"), "wireloom"), installation.folder
    environment = installation.environment(concurrency=1) | variables
    process = Process(args[0], [script, *args], env=environment, cwd=folder, log=folder / "log")
    installation.processes.append(process)
    return process


def results_of(home):
    names = [home.widget(method, size=2)["metadata"]["name"] for method in METHODS]

    def results():
        found = [home.get(WIDGET, name)["metadata"].get("annotations") for name in names]
        return all(found) and {one["results"] for one in found}

    return eventually(results)


def test_run_works_where_spawn_is_the_default_and_runs_the_code_that_it_began_with(
    installation, home, tmp_path, temporary
):
    (site := tmp_path / "site").mkdir()
    (site / "sitecustomize.py").write_text(AS_ON_MACOS)
    app = shutil.copy(APP, tmp_path / "my.operator.py")
    run = start(installation, "run", app, PYTHONPATH=str(site), TMPDIR=temporary)
    eventually(lambda: len(installation.store.heartbeats.alive()) == 3)
    assert "the default is spawn" in run.output()

    app.write_text(APP.read_text().replace('"first"', '"second"'))
    assert results_of(home) == {"first 4, first 6"}


def test_a_worker_whose_app_is_a_module_and_which_leaves_no_files(installation, home, tmp_path, temporary):
    app = shutil.copy(APP, tmp_path / "in_processes.py")
    worker = start(installation, "worker", "in_processes:app", TMPDIR=temporary)
    installation.start("watcher", app)
    installation.start("scheduler")
    assert results_of(home) == {"first 4, first 6"}
    worker.stop()
    assert list(Path(temporary).iterdir()) == []


@pytest.mark.parametrize("app", ["op.py", "op:app"])
def test_a_plan(installation, home, tmp_path, app):
    shutil.copy(APP, tmp_path / "op.py")
    for method in METHODS:
        home.widget(method, size=2)
    plan = start(installation, "plan", app)
    eventually(lambda: not plan.running)
    assert (plan.returncode, plan.output().count("results: first 4, first 6")) == (0, len(METHODS))
