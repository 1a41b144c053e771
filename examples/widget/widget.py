from wireloom import App, Context, Key, Kind, Requeue

WIDGET = Kind("example.com/v1", "Widget")
CONFIG_MAP = Kind("v1", "ConfigMap")
app = App()

@app.controller(WIDGET, owns=[CONFIG_MAP])
def widget(ctx: Context, key: Key) -> Requeue | None:      # key.cluster, key.namespace, key.name
    obj = ctx.get(WIDGET, key)                             # from the cache in Redis; None only if it really is absent
    if obj is None:
        return None
    ctx.apply({"apiVersion": "v1", "kind": "ConfigMap",
               "metadata": {"name": key.name, "namespace": key.namespace},
               "data": {"size": str(obj["spec"]["size"])}}, owner=obj)
    ctx.patch_status(obj, {"observedGeneration": obj["metadata"]["generation"]})
    return Requeue(after=300)
