"""A worker that cannot run its tasks is not ready, says why, and leaves the tasks to others."""

import os
import signal

import pytest
import urllib3
from support.api import WIDGET
from support.installation import eventually
from support.runs import RECORDING, records

from wireloom import Key
from wireloom.local import free_port
from wireloom.store.broker.tasks import Dispatcher, queue_name
from wireloom.store.work_items import WorkItem

APP = """
import os, pathlib, signal
from wireloom import App, Kind

folder = pathlib.Path(os.environ["TEST_FOLDER"])
if "IMPORTED_BEFORE" in os.environ and os.getpid() != os.getsid(0):  # only in a process of the pool
    if (folder / "raise").exists():
        raise OSError("the database is down")
    if (folder / "crash").exists():
        os.kill(os.getpid(), signal.SIGKILL)
    (folder / "pid").write_text(str(os.getpid()))
os.environ["IMPORTED_BEFORE"] = "yes"
app, WIDGET = App(), Kind("example.com/v1", "Widget")

@app.controller(WIDGET)
def fragile(ctx, key):
    if widget := ctx.get(WIDGET, key):
        ctx.patch_status(widget, {"observedGeneration": 1})
"""

pytestmark = pytest.mark.system


def start(installation, command):
    """Returns the process, and a function that probes it."""
    (app := installation.folder / "fragile.py").write_text(APP)
    address = f"127.0.0.1:{free_port()}"
    process = installation.start(command, app, concurrency=1, health_probe_bind_address=address)
    eventually(lambda: "serving health checks" in process.output())

    def probe(path="/readyz"):
        reply = urllib3.request("GET", f"http://{address}{path}", timeout=30)
        return reply.status, reply.data.decode()

    return process, probe


def test_a_worker_whose_processes_crash_from_the_start(installation, tmp_path):
    (tmp_path / "crash").touch()
    worker, probe = start(installation, "worker")
    eventually(lambda: 'cause":"signal 9' in worker.output())
    eventually(lambda: "worker has no process that can run keys" in probe()[1])
    assert (probe()[0], probe("/healthz")[0], installation.store.heartbeats.alive()) == (503, 200, [])


def test_a_run_whose_processes_cannot_start_any_more(installation, home, tmp_path):
    run, probe = start(installation, "run")
    eventually(lambda: probe()[0] == 200)

    (tmp_path / "raise").touch()
    os.kill(int((tmp_path / "pid").read_text()), signal.SIGKILL)
    home.widget("blue")
    eventually(lambda: "the database is down" in run.output())
    eventually(lambda: "worker" not in {one.role for one in installation.store.heartbeats.alive()})
    status, text = probe()
    assert (status, "worker has no process that can run keys" in text) == (503, True)

    (tmp_path / "raise").unlink()
    eventually(lambda: probe()[0] == 200 and "status" in home.get(WIDGET, "blue"))


def test_a_worker_that_is_finishing_its_keys_keeps_no_new_task(installation, home):
    home.widget("w", annotations={"do": "wait"})
    *_, worker = installation.start_all(RECORDING, grace_period=300)
    eventually(lambda: records(installation))
    connection = installation.store.connection
    dispatcher, item = Dispatcher(connection), WorkItem("recording", Key("mgmt", "default", "other"))

    worker.send_signal(signal.SIGTERM)
    eventually(lambda: not installation.store.queue.snapshot().workers)
    dispatcher.send("late", [item])
    queue = connection.keys.celery + queue_name("recording")
    eventually(lambda: b'"late"' in b"".join(connection.command("LRANGE", queue, 0, -1)), timeout=5)


def test_a_worker_takes_no_task_between_its_sigterm_and_its_next_heartbeat(installation):
    worker = installation.start("worker", RECORDING, concurrency=1)
    installation.wait_alive(worker)
    connection = installation.store.connection
    dispatcher, item = Dispatcher(connection), WorkItem("recording", Key("mgmt", "default", "other"))

    worker.send_signal(signal.SIGTERM)
    for number in range(20):
        dispatcher.send(f"late-{number}", [item])
    eventually(lambda: not worker.running)
    # It was already waiting for the first when the signal came.
    assert connection.command("LLEN", connection.keys.celery + queue_name("recording")) >= 19
