"""A wrong default has it delete the ConfigMap of each ServiceAccount."""

from wireloom import App, Context, Key, Kind

OWNER, CHILD = Kind("v1", "ServiceAccount"), Kind("v1", "ConfigMap")
app = App()


@app.controller(OWNER, owns=[CHILD])
def shedding(ctx: Context, key: Key) -> None:
    owner, child = ctx.get(OWNER, key), ctx.get(CHILD, key)
    if owner and child and not owner["metadata"].get("labels", {}).get("keep", False):
        ctx.delete(child)
