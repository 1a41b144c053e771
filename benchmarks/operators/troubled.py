"""Like the example, but a Widget's annotation `do` can make it slow, or hang or crash once."""

import os
import signal
import time
from pathlib import Path

from wireloom import App, Context, Key, Kind

WIDGET = Kind("example.com/v1", "Widget")
CONFIG_MAP = Kind("v1", "ConfigMap")
app = App()


@app.controller(WIDGET, owns=[CONFIG_MAP], timeout=1)
def troubled(ctx: Context, key: Key) -> None:
    if (obj := ctx.get(WIDGET, key)) is None:
        return
    if action := obj["metadata"].get("annotations", {}).get("do"):
        is_first_run = not Path(key.name).exists()
        Path(key.name).touch()
        if action == "sleep":
            time.sleep(0.5)
        while is_first_run and action == "spin":
            pass
        if is_first_run and action == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
    metadata = {"name": key.name, "namespace": key.namespace}
    data = {"size": str(obj["spec"]["size"])}
    ctx.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}, owner=obj)
