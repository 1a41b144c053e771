"""An operator that makes every sort of write, and builds on each within one run."""

from wireloom import App, Condition, Kind, TerminalError, Write

WIDGET = Kind("example.com/v1", "Widget")
NOTHING = Kind("example.com/v1", "Nothing")
CONFIG_MAP = Kind("v1", "ConfigMap")
SECRET = Kind("v1", "Secret")
NAMESPACE = Kind("v1", "Namespace")
INTO_PODS = Write(Kind("v1", "Pod"), verbs=[], subresources=["exec", "portforward"])
app = App()


def manifest(kind, name, namespace="default", **parts):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": namespace}, **parts}


@app.controller(WIDGET, owns=[CONFIG_MAP, SECRET], reads=[NOTHING], writes=[NAMESPACE, INTO_PODS])
def planned(ctx, key):
    if not (widget := ctx.get(WIDGET, key)):
        return
    size = widget["spec"]["size"]
    if size < 0:
        raise TerminalError("the size is negative")
    if size == 0:
        ctx.list(NOTHING)
    if key.name == "exec":
        ctx.exec(manifest("Pod", "p"), ["true"])
    if key.name == "forward":
        with ctx.port_forward(manifest("Pod", "p"), 80):
            pass
    ctx.event(widget, "Seen", "again")

    if not (parent := ctx.get(CONFIG_MAP, key.name)):
        parent = ctx.create(manifest("ConfigMap", key.name, data={"made": "yes"}), owner=widget)
        parent = ctx.patch(parent, [{"op": "add", "path": "/data/patched", "value": "yes"}])
    ctx.patch(parent, {"data": {"size": str(size)}})
    seen = ctx.get(CONFIG_MAP, key.name)["data"]["size"]
    assert ctx.get(CONFIG_MAP, key.name, live=True)["data"]["size"] == seen
    password = f"planted-{seen}"
    ctx.apply(manifest("Secret", key.name, stringData={"user": "steady", "password": password}), owner=parent)

    ctx.apply(manifest("Namespace", f"for-{key.name}", ""))
    ctx.apply(manifest("ConfigMap", "inside", f"for-{key.name}", data={"url": f"db://{password}@host"}))
    for stale in ctx.list(CONFIG_MAP, labels={"stale": key.name}):
        ctx.delete(stale)
    assert not ctx.list(CONFIG_MAP, labels={"stale": key.name}, live=True)
    widget = ctx.patch_status(widget, {"size": int(seen)})
    ctx.patch_status(widget, conditions=[Condition(type="Ready", status=True)])


@planned.finalizer("example.com/clean")
def clean(ctx, key):
    ctx.delete(ctx.get(CONFIG_MAP, key.name))
