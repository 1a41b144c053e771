"""Writes in each Widget's cluster and at home. Each process reports what it has in memory, when asked."""

import gc
import os
import threading
import time
from pathlib import Path

import orjson

from wireloom import App, Kind
from wireloom.kube.auth.access import Access

FOLDER, NAMESPACE = Path(os.environ["TEST_FOLDER"]), os.environ["TEST_NAMESPACE"]
WIDGET = Kind("example.com/v1", "Widget", namespaces=[NAMESPACE])
CONFIG_MAP = Kind("v1", "ConfigMap", namespaces=[NAMESPACE])

app = App()


@app.controller(WIDGET, owns=[CONFIG_MAP])
def widget(ctx, key):
    if obj := ctx.get(WIDGET, key):
        metadata = {"name": key.name, "namespace": key.namespace}
        ctx.event(obj, "Seen", "seen")
        ctx.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}, owner=obj)
        if key.name == "broken":
            raise ValueError("broken")


def report():
    """The servers for which the process has credentials. Garbage counts too, so nothing is collected."""
    (FOLDER / f"reporter-{os.getpid()}").touch()
    while True:
        time.sleep(0.2)
        if (question := FOLDER / f"ask-{os.getpid()}").exists():
            servers = {one.server for one in gc.get_objects() if type(one) is Access}
            threads = [one.name for one in threading.enumerate()]
            question.write_bytes(orjson.dumps({"servers": sorted(servers), "threads": threads}))
            question.rename(FOLDER / f"answer-{os.getpid()}")


threading.Thread(target=report, daemon=True).start()
