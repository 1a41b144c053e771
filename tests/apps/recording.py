"""Records each run in TEST_FOLDER/runs. A Widget's annotation `do` makes its run misbehave."""

import ctypes
import os
import signal
import time
from pathlib import Path

from wireloom import App, Kind

FOLDER = Path(os.environ["TEST_FOLDER"])
WIDGET = Kind("example.com/v1", "Widget", namespaces=[os.environ["TEST_NAMESPACE"]])
CONFIG_MAP = Kind("v1", "ConfigMap", namespaces=WIDGET.namespaces)
VERSION = os.environ.get("WIRELOOM_TEST_VERSION", "1")
TIMEOUT = float(os.environ.get("WIRELOOM_TEST_TIMEOUT", 120))
LIMIT = int(os.environ.get("WIRELOOM_TEST_LIMIT", 0)) or None
app = App()


def record(*words):
    with (FOLDER / "runs").open("a") as file:
        file.write(" ".join(map(str, words)) + "\n")


@app.controller(WIDGET, reads=[CONFIG_MAP], timeout=TIMEOUT, concurrency=LIMIT)
def recording(ctx, key):
    if (obj := ctx.get(WIDGET, key)) is None:
        return
    action, _, argument = obj["metadata"].get("annotations", {}).get("do", "").partition(" ")
    seen = obj["spec"]["size"]
    record("start", key.cluster, key.name, seen, os.getpgrp(), VERSION)
    if action == "wait":
        while not (FOLDER / "go").exists():
            time.sleep(0.01)
    elif action == "work":
        time.sleep(0.02)
    elif action == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    elif action == "hog":
        ctypes.PyDLL(None).pause()  # which keeps the interpreter lock
    elif action == "read":
        seen = (ctx.cluster(argument).get(CONFIG_MAP, key.name) or {}).get("data", {}).get("value")
    elif action == "write":
        ctx.patch_status(obj, {"observedGeneration": obj["metadata"]["generation"]})
    record("end", key.cluster, key.name, seen, os.getpgrp(), VERSION)
