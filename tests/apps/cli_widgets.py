"""A Widget's name says how its runs end. Those that fail do so until the file `mended` exists."""

import os
from pathlib import Path

from wireloom import App, Kind, Requeue, TerminalError
from wireloom.local import wait_until

NAMESPACE, FOLDER = os.environ["TEST_NAMESPACE"], Path(os.environ["TEST_FOLDER"])
WIDGET = Kind("example.com/v1", "Widget", namespaces=[NAMESPACE])
RED_WIDGET = Kind("example.com/v1", "Widget", labels=f"red={NAMESPACE}")  # a second cache, which overlaps
UNSERVED = Kind("example.com/v1", "Policy")

app = App()


@app.controller(WIDGET, reads=[RED_WIDGET, UNSERVED])
def widget(ctx, key):
    mended = FOLDER / "mended"
    if (obj := ctx.get(WIDGET, key)) is None:
        return None
    if key.name == "broken" and not mended.exists():
        raise ValueError("no [bold]size[/bold] \x1b[31mfits")
    if key.name.startswith("hopeless") and not mended.exists():
        raise TerminalError("it will never fit")
    if key.name == "parked":
        ctx.list(UNSERVED)
    if key.name == "slow":
        wait_until(mended.exists, timeout=60, what="the test")
    if not key.name.startswith("bulk"):
        ctx.patch_status(obj, {"observedGeneration": obj["metadata"]["generation"]})
    return Requeue(after=600) if key.name == "periodic" else None
