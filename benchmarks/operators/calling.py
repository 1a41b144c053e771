"""Each ConfigMap's key notes in the file CALLS when it calls an imagined service, and when that answers."""

import asyncio
import os
import time

from wireloom import App, AsyncContext, Key, Kind

CONFIG_MAP = Kind("v1", "ConfigMap")
WAIT, RATE = float(os.environ["WAIT"]), float(os.environ["RATE"])
app = App()


@app.controller(CONFIG_MAP, namespaces=["default"])
async def calling(ctx: AsyncContext, key: Key) -> None:
    if await ctx.get(CONFIG_MAP, key):
        if RATE:
            await ctx.throttle("service", per_second=RATE)
        called = time.monotonic()
        await asyncio.sleep(WAIT)
        with open(os.environ["CALLS"], "a") as calls:
            calls.write(f"{called} {time.monotonic()}\n")
