"""`wireloom run --reload`."""

import os
import signal

import pytest
import urllib3
from support.api import WIDGET
from support.installation import eventually

from wireloom.local import free_port

APP = """
import os, pathlib, time
import helper
from wireloom import App, Kind

os.environ.setdefault("EDITION", "op1")
app, WIDGET = App(), Kind("example.com/v1", "Widget")

@app.controller(WIDGET)
def reloaded(ctx, key):
    import late
    if widget := ctx.get(WIDGET, key):
        note = f"{os.environ['EDITION']} {helper.EDITION} {late.EDITION}"
        ctx.patch(widget, {"metadata": {"annotations": {"note": note}}})
        while key.name == "slow" and pathlib.Path("hold").exists():
            time.sleep(0.05)
        pathlib.Path(f"ended {key.name} {note}").touch()
"""

pytestmark = pytest.mark.system


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    (tmp_path / "op.py").write_text(APP.replace("Path(", f"Path({str(tmp_path)!r}, "))
    (tmp_path / "helper.py").write_text("EDITION = 'helper1'")
    (tmp_path / "late.py").write_text("EDITION = 'late1'")


def wait_for_note(home, note, name="blue"):
    eventually(lambda: home.get(WIDGET, name)["metadata"].get("annotations") == {"note": note}, note)


def save_by_rename(file, text):
    """It keeps the file's time too, as two saves within one second do for Python's bytecode."""
    (new := file.with_suffix(".new")).write_text(text)
    os.utime(new, ns=(0, file.stat().st_mtime_ns))
    new.replace(file)


def test_each_save_takes_effect_on_the_same_redis(installation, home, tmp_path):
    home.widget("blue")
    address, app = f"127.0.0.1:{free_port()}", tmp_path / "op.py"
    run = installation.start("run", app, "--reload", redis="", health_probe_bind_address=address)
    wait_for_note(home, "op1 helper1 late1")
    [state_file] = tmp_path.glob("state/wireloom/*")
    redis = state_file.read_text()

    app.write_text(app.read_text().replace("op1", "op2"))
    wait_for_note(home, "op2 helper1 late1")
    save_by_rename(tmp_path / "helper.py", "EDITION = 'helper2'")
    wait_for_note(home, "op2 helper2 late1")
    (tmp_path / "late.py").write_text("EDITION = 'late2'")
    wait_for_note(home, "op2 helper2 late2")

    eventually(lambda: urllib3.request("GET", f"http://{address}/readyz", timeout=30).status == 200)
    eventually(lambda: len(installation.cli("status", redis="").stdout.split("worker-")) == 2)
    assert state_file.read_text() == redis
    run.stop()
    assert (run.returncode, state_file.exists()) == (0, False)


def test_a_fault_is_shown_and_the_next_save_recovers(installation, home, tmp_path):
    home.widget("blue")
    (helper := tmp_path / "helper.py").write_text("EDITION = = 1")
    run = installation.start("run", tmp_path / "op.py", reload="true")
    eventually(lambda: "SyntaxError: invalid syntax (helper.py, line 1)" in run.output())
    helper.write_text("EDITION = 'helper1'")
    wait_for_note(home, "op1 helper1 late1")

    helper.write_text("from unwritten import EDITION")
    eventually(lambda: "No module named 'unwritten'" in run.output())
    home.widget("green")
    wait_for_note(home, "op1 helper1 late1", "green")
    (tmp_path / "unwritten.py").write_text("print('hanging', flush=True)\nimport time\ntime.sleep(3600)")
    eventually(lambda: "hanging" in run.output())
    (tmp_path / "unwritten.py").write_text("EDITION = 'written'")
    wait_for_note(home, "op1 written late1")


def test_a_running_key_finishes_and_delays_no_other(installation, home, tmp_path):
    (tmp_path / "hold").touch()
    home.widget("slow")
    installation.start("run", tmp_path / "op.py", "--reload", grace_period=300)
    wait_for_note(home, "op1 helper1 late1", "slow")
    home.widget("blue")
    (tmp_path / "helper.py").write_text("EDITION = 'helper2'")
    wait_for_note(home, "op1 helper2 late1")
    (tmp_path / "hold").unlink()
    wait_for_note(home, "op1 helper2 late1", "slow")
    assert (tmp_path / "ended slow op1 helper1 late1").exists()


def test_it_can_be_stopped_while_it_waits_for_a_save(installation, tmp_path):
    (tmp_path / "op.py").write_text("import os\nos._exit(3)")
    run = installation.start("run", tmp_path / "op.py", "--reload")
    eventually(lambda: "waiting for the next save" in run.output())
    run.send_signal(signal.SIGINT)
    eventually(lambda: not run.running)
    assert run.returncode == 0


@pytest.mark.parametrize(
    ("args", "message"),
    [([], "no file to watch"), (["typo.py"], "cannot find typo.py"), (["op.py", "--typo"], "No such option")],
)
def test_what_no_save_can_mend_ends_it(installation, tmp_path, args, message):
    done = installation.cli("run", "--reload", *(tmp_path / one if one == "op.py" else one for one in args))
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
