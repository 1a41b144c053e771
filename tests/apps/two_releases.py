"""An operator on the first release's API. It notes each run, with the folder of the Wireloom that made it."""

import os
from pathlib import Path

import wireloom
from wireloom import App, Kind

NAMESPACE = os.environ["TEST_NAMESPACE"]
WIDGET = Kind("example.com/v1", "Widget", namespaces=[NAMESPACE], labels="tier!=none")
CONFIG_MAP = Kind("v1", "ConfigMap", namespaces=[NAMESPACE])
SECRET = Kind("v1", "Secret", namespaces=[NAMESPACE])
app = App()


def note(event, key):
    with (Path(os.environ["TEST_FOLDER"]) / "notes").open("a") as file:
        file.write(f"{event} {key.name} {Path(wireloom.__file__).parents[1]}\n")


def child(kind, name, **parts):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": NAMESPACE}, **parts}


@app.index(WIDGET)
def by_name(widget):
    return [widget["metadata"]["name"]]


@app.controller(WIDGET, owns=[CONFIG_MAP, SECRET])
def mirror(ctx, key):
    if (obj := ctx.get(WIDGET, key)) is None:
        return
    if key.name == "broken":
        raise wireloom.TerminalError("it never works")
    [found] = ctx.list(WIDGET, index=(by_name, key.name))
    size = found["spec"]["size"]
    data = {"size": str(size), f"only-{size}": "yes"}
    ctx.apply(child("ConfigMap", key.name, data=data), owner=obj)
    ctx.apply(child("Secret", key.name, stringData=data), owner=obj)
    if key.cluster == "mgmt":
        ctx.cluster("edge1").apply(child("ConfigMap", f"{key.name}-remote", data=data), owner=obj)
    ctx.patch_status(obj, {"observedGeneration": obj["metadata"]["generation"]})
    note(f"size-{size}", key)


@mirror.finalizer("example.com/mirror")
def clean_up(ctx, key):
    note("cleaned", key)


@app.controller(WIDGET)
def resting(ctx, key):
    note("rested", key)
