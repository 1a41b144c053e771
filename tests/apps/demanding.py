"""Two controllers that record each run in TEST_FOLDER/runs. An object's name says what its run does."""

import ctypes
import os
import signal
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from wireloom import App, Kind

FOLDER = Path(os.environ["TEST_FOLDER"])
WIDGET = Kind("example.com/v1", "Widget", namespaces=[os.environ["TEST_NAMESPACE"]])
CONFIG_MAP = Kind("v1", "ConfigMap", namespaces=WIDGET.namespaces)
TIMEOUT = float(os.environ.get("WIRELOOM_TEST_TIMEOUT", 300))
LIMIT = int(os.environ.get("WIRELOOM_TEST_LIMIT", 0)) or None
app = App()


def record(event, key, seen="-"):
    with (FOLDER / "runs").open("a") as file:
        file.write(f"{event} {key.cluster} {key.name} {seen} {os.getpid()} -\n")


def wait(key):
    while not ((FOLDER / "go").exists() or (FOLDER / f"go-{key.name}").exists()):
        time.sleep(0.05)


def leftovers(key):
    """How many processes that earlier runs of the key recorded are alive."""
    runs = FOLDER / "runs"
    lines = [line.split() for line in (runs.read_text() if runs.exists() else "").split("\n")[:-1]]
    return sum(Path("/proc", words[3]).exists() for words in lines if words[:3:2] == ["spawned", key.name])


def act(ctx, key, obj):
    record("start", key, leftovers(key))
    for action in key.name.split("-"):
        if action == "wait":
            wait(key)
        elif action == "spin":
            while not (FOLDER / "go").exists():
                sum(range(100_000))
        elif action == "hog":  # This keeps the interpreter lock until the test writes to the pipe.
            ctypes.PyDLL(None).read(os.open(FOLDER / "fifo", os.O_RDWR), ctypes.create_string_buffer(1), 1)
        elif action == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        elif action == "daemon":  # an orphan in a session of its own
            script = "sleep 600 >/dev/null & echo $!"
            started = subprocess.run(script, shell=True, stdout=subprocess.PIPE, start_new_session=True)
            record("spawned", key, int(started.stdout))
        elif action == "child":
            with subprocess.Popen(["sleep", "600"], start_new_session=True) as child:
                record("spawned", key, child.pid)
        elif action == "fork":
            with ProcessPoolExecutor(1) as pool:
                assert pool.submit(abs, -1).result() == 1
        elif action == "write":
            ctx.patch_status(obj, {"observedGeneration": obj["metadata"]["generation"]})
    record("end", key)


@app.controller(WIDGET, timeout=TIMEOUT, concurrency=LIMIT)
def widgets(ctx, key):
    if obj := ctx.get(WIDGET, key):
        act(ctx, key, obj)


@app.controller(CONFIG_MAP, timeout=300)
def config_maps(ctx, key):
    if obj := ctx.get(CONFIG_MAP, key):
        act(ctx, key, obj)
