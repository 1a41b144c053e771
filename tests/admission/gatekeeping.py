"""Handlers whose objects tell them what to do. They are asked only about the test's working namespace."""

import asyncio
import base64
import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import field_validator

from wireloom import App, Denied, Kind, Model, Resource, Views
from wireloom.model.patching.edits import patched

WORK = [f"{os.environ.get('TEST_NAMESPACE', 'test')}-work"]
WIDGET = Kind("example.com/v1", "Widget")
CONFIG_MAP = Kind("v1", "ConfigMap", namespaces=WORK)
SECRET = Kind("v1", "Secret", namespaces=WORK)


class RackSpec(Model):
    units: int = 42
    colour: str = ""
    notes: dict[str, Any] | None = None

    @field_validator("units")
    @classmethod
    def _is_even(cls, units):
        if units % 2:
            raise ValueError("must be even")
        return units


class RackStatus(Model):
    used: int = 0

    @field_validator("used")
    @classmethod
    def _is_not_negative(cls, used):
        if used < 0:
            raise ValueError("must not be negative")
        return used


class Rack(Resource, api_version="admission.example.com/v1"):
    spec: RackSpec = RackSpec()
    status: RackStatus | None = None


app = App()
app.enforce(Rack, namespaces=WORK)


@app.dependency
def limit():
    yield 48


@app.index(WIDGET)
def by_name(widget):
    return widget["metadata"]["name"]


@app.validate(WIDGET, namespaces=WORK, labels="!unchecked")
def check(ctx, request):
    spec = request.object["spec"]
    if spec["size"] > ctx.use(limit):
        request.warn("large widgets\nare costly")
        raise Denied("spec.size can be 48 at most")
    is_unique = "unique" in request.object["metadata"].get("labels", {})
    if is_unique and (rivals := ctx.lookup(by_name, request.name).keys() - {request.key}):
        raise Denied(f"{request.name} is in use in {', '.join(sorted(key.cluster for key in rivals))}")


@app.mutate(WIDGET, namespaces=WORK, operations=["CREATE"], labels="!unchecked")
async def fill(ctx, request):
    request.object["spec"].setdefault("size", 8)
    request.object["metadata"].setdefault("annotations", {})["example.com/made-in"] = ctx.name
    return request.object


@app.index(Rack)
def by_colour(rack):
    return rack.spec.colour


@app.validate(Rack, namespaces=WORK, labels="looks")
def look(ctx, request):
    ctx.lookup(by_colour, "red"), ctx.list(Rack)


@app.mutate(Rack, namespaces=WORK, labels="paint")
def paint(ctx, request):
    request.object.spec.colour = request.object.metadata.labels["paint"]
    return request.object


@app.validate(
    CONFIG_MAP, labels="act", reads=[SECRET, WIDGET], operations=["CREATE", "UPDATE", "DELETE"], timeout=2
)
@app.validate(CONFIG_MAP, labels="try", failure_policy="Ignore", name="lenient", timeout=0.5)
def act(ctx, request):
    """Runs the Python in `data.code`, or in `data.on_delete`."""
    code = request.object["data"].get("on_delete" if request.operation == "DELETE" else "code", "")
    return eval(code or "None", globals() | {"ctx": ctx, "request": request})


@app.mutate(CONFIG_MAP, labels="edit")
def edit(ctx, request):
    return eval(request.object["data"]["code"], globals() | {"obj": request.object})


@app.mutate(Kind("admission.example.com/v1", "Rack"), namespaces=WORK, labels="merge", name="merge")
@app.mutate(Kind("v1", "Pod"), namespaces=WORK, labels="merge", name="merge", timeout=20)
def merge(ctx, request):
    return patched(request.object, json.loads(request.object["metadata"]["annotations"]["merge"]))


@app.validate(CONFIG_MAP, labels="await", timeout=0.5)
async def wait(ctx, request):
    if request.object["data"]["code"] == "hang":
        try:
            await asyncio.Event().wait()
        finally:
            note("cancelled")
    if request.object["data"]["code"] == "forget" and ctx.get(CONFIG_MAP, "none"):
        deny("it exists")
    here, there = await asyncio.gather(ctx.get(CONFIG_MAP, "a"), ctx.home.get(CONFIG_MAP, "a"))
    deny(bool(here), bool(there))


@app.validate(SECRET, labels="leak")
def leak(ctx, request):
    password = plain(request.object)
    request.warn(f"{password} is weak")
    raise (Denied if request.object["metadata"]["labels"]["leak"] == "denial" else KeyError)(password)


def plain(secret):
    return base64.b64decode(secret["data"]["password"]).decode()


def deny(*said):
    raise Denied(" ".join(map(str, said)))


def note(name):
    Path(os.environ["TEST_FOLDER"], name).touch()


def hang():
    while not Path(os.environ["TEST_FOLDER"], "release").exists():
        with suppress(BaseException):  # as a blocking call would, it outlasts an interruption
            time.sleep(0.1)


def error_of(call):
    try:
        call()
    except Exception as error:
        return repr(error)


def spin():
    try:
        while True:
            pass
    finally:
        note("interrupted")


def topology(ctx, name):
    return Views(ctx).topology(name)
