"""The ConfigMap `probe` gets READS others, one by one, and then has its `size` copied."""

import os

from wireloom import App, Context, Key, Kind

CONFIG_MAP = Kind("v1", "ConfigMap")
READS = int(os.environ["READS"])
app = App()


@app.controller(CONFIG_MAP, namespaces=["default"])
def reading(ctx: Context, key: Key) -> None:
    if key.name != "probe" or (obj := ctx.get(CONFIG_MAP, key)) is None:
        return
    if all(ctx.get(CONFIG_MAP, f"n{number}") for number in range(READS)):
        ctx.patch(obj, {"data": {"copy": obj["data"]["size"]}})
