"""Writes into each Widget's annotations where the views find the topology and the pod of its name."""

import os

from wireloom import App, Kind, Views

WIDGET = Kind("example.com/v1", "Widget", namespaces=[os.environ["TEST_NAMESPACE"]])
app = App()


@app.controller(WIDGET)
def where(ctx, key):
    if (widget := ctx.get(WIDGET, key)) is None:
        return
    views = Views(ctx)
    topology = views.topology(key.namespace)
    pod = topology and views.pod(topology.cluster, topology.name, key.name)
    place = f"{pod.cluster}/{pod.uid}" if pod else "nowhere"
    ctx.patch(widget, {"metadata": {"annotations": {"where": place}}})
