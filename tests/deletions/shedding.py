"""A Widget has ConfigMaps, which a wrong default deletes. It also notes the size that it has seen."""

import os

from wireloom import App, Kind

NAMESPACE = os.environ["TEST_NAMESPACE"]
WIDGET = Kind("example.com/v1", "Widget", namespaces=[NAMESPACE])
CONFIG_MAP = Kind("v1", "ConfigMap", namespaces=[NAMESPACE])
app = App()


@app.controller(WIDGET, owns=[CONFIG_MAP])
async def shedding(ctx, key):
    if not (widget := await ctx.get(WIDGET, key)):
        return
    if not widget["spec"].get("keep", False):
        for child in await ctx.list(CONFIG_MAP, labels={"widget": key.name}):
            await ctx.delete(child)
    await ctx.patch(widget, {"metadata": {"annotations": {"seen": str(widget["spec"]["size"])}}})
