"""An async and a plain controller that record each run, as those of apps/demanding.py do."""

import asyncio
import os
import signal
import subprocess
import time
from pathlib import Path

from wireloom import App, Kind

FOLDER = Path(os.environ["TEST_FOLDER"])
WIDGET = Kind("example.com/v1", "Widget", namespaces=[os.environ["TEST_NAMESPACE"]])
CONFIG_MAP = Kind("v1", "ConfigMap", namespaces=WIDGET.namespaces)
TIMEOUT = float(os.environ.get("WIRELOOM_TEST_TIMEOUT", 300))
app = App()


def record(event, name, seen="-"):
    with (FOLDER / "runs").open("a") as file:
        file.write(f"{event} - {name} {seen} {os.getpid()} -\n")


def leftovers(name):
    lines = [line.split() for line in (FOLDER / "runs").read_text().split("\n")[:-1]]
    return sum(Path("/proc", words[3]).exists() for words in lines if words[:3:2] == ["spawned", name])


@app.dependency
async def go():
    """An event that is set once the file of that name exists."""

    async def watch():
        while not (FOLDER / "go").exists():
            await asyncio.sleep(0.05)
        event.set()

    event = asyncio.Event()
    watching = asyncio.create_task(watch())
    record("opened", "go")
    yield event
    watching.cancel()
    await asyncio.sleep(float(os.environ.get("WIRELOOM_TEST_CLOSING", 0)))
    record("closed", "go")


def run_child(name):
    with subprocess.Popen(["sleep", "600"]) as child:
        record("spawned", name, child.pid)


async def act(ctx, name):
    event = await ctx.use(go)
    record("start", name, 0 if name.startswith("wait") else leftovers(name))
    for action in name.split("-"):
        if action == "wait":
            await event.wait()
        elif action == "block":
            while not (FOLDER / "go").exists():
                time.sleep(0.05)
        elif action == "child":
            child = await asyncio.create_subprocess_exec("sleep", "600")
            record("spawned", name, child.pid)
            await child.wait()
        elif action == "thread":
            await asyncio.to_thread(run_child, name)
        elif action == "stubborn":
            record("spawned", name, os.getpid())
            while True:
                await survive()
        elif action == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        elif action == "throttled":
            await ctx.throttle("service", per_second=0.01)
    record("end", name)


async def survive():
    try:
        await asyncio.sleep(600)
    except asyncio.CancelledError:
        return


@app.controller(WIDGET, timeout=TIMEOUT)
async def widgets(ctx, key):
    if await ctx.get(WIDGET, key):
        await act(ctx, key.name)


@app.controller(CONFIG_MAP, timeout=300)
def config_maps(ctx, key):
    if ctx.get(CONFIG_MAP, key):
        if key.name.startswith("throttled"):
            ctx.throttle("service", per_second=0.01)
        record("end", key.name)
