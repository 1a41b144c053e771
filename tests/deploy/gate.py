"""An APP for the deployed webhook role: a Widget's name may be in use only once in the fleet."""

from wireloom import App, Denied, Kind

WIDGET = Kind("example.com/v1", "Widget")
app = App()


@app.index(WIDGET)
def by_name(widget):
    return widget["metadata"]["name"]


@app.validate(WIDGET, operations=["CREATE"], timeout=25, optional=True)
def unique(ctx, request):
    for key in ctx.lookup(by_name, request.name):
        raise Denied(f"the name is in use in {key.cluster}/{key.namespace}")
