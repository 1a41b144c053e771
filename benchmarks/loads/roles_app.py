"""The APP of the roles: the controllers of the load that LOAD names, and one that is unrelated to them."""

import os

from wireloom import Context, Key

from .catalog import LOADS
from .journal import note
from .load import BYSTANDERS

app = LOADS[os.environ["LOAD"]].app


@app.controller(BYSTANDERS)
def bystander(ctx: Context, key: Key) -> None:
    if obj := ctx.get(BYSTANDERS, key):
        note(f"bystander-{key.cluster}", key, int(obj["data"]["edit"]))
