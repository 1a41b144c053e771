"""Copies each ConfigMap's `size` to its `copy`. MIRROR_WAIT makes each run wait, as for another service."""

import os
import time

from wireloom import App, Context, Key, Kind, Requeue

CONFIG_MAP = Kind("v1", "ConfigMap")
WAIT = float(os.environ.get("MIRROR_WAIT", "0"))
app = App()


@app.controller(CONFIG_MAP, namespaces=["default"], labels=os.environ.get("MIRROR_LABELS", ""))
def mirror(ctx: Context, key: Key) -> Requeue | None:
    if (obj := ctx.get(CONFIG_MAP, key)) is None:
        return None
    if WAIT:
        time.sleep(WAIT)
    ctx.patch(obj, {"data": {"copy": obj["data"]["size"]}})
    return Requeue(after=3600)
