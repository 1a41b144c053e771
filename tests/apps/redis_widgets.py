"""Records each run as recording.py does, also that of an absent Widget. `again` asks for one more."""

import os
from pathlib import Path

from wireloom import App, Kind, Requeue

FOLDER = Path(os.environ["TEST_FOLDER"])
WIDGET = Kind("example.com/v1", "Widget", namespaces=[os.environ["TEST_NAMESPACE"]])
app = App()


@app.controller(WIDGET)
def sizes(ctx, key):
    obj = ctx.get(WIDGET, key)
    listed = (
        key.name in [one["metadata"]["name"] for one in ctx.list(WIDGET)] if key.name == "lister" else True
    )
    event, size = ("end", obj["spec"]["size"]) if obj and listed else ("absent", 0)
    with (FOLDER / "runs").open("a") as file:
        file.write(f"{event} {key.cluster} {key.name} {size} {os.getpgrp()} 1\n")
    delay = obj and obj["metadata"].get("annotations", {}).get("again")
    if delay and not (FOLDER / "asked").exists():
        (FOLDER / "asked").touch()
        return Requeue(after=float(delay))
    return None
