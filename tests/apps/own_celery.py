"""An operator with a Celery app of its own, whose broker and backend it writes to each Widget's status."""

import os

from celery import Celery

from wireloom import App, Kind

WIDGET = Kind("example.com/v1", "Widget", namespaces=[os.environ["TEST_NAMESPACE"]])
app = App()


@app.controller(WIDGET)
def widget(ctx, key):
    if obj := ctx.get(WIDGET, key):
        conf = Celery("own", set_as_current=False, loader="app").conf
        seen = f"{conf.broker_read_url} {conf.broker_write_url} {conf.result_backend}"
        ctx.patch(obj, {"metadata": {"annotations": {"celery": seen}}})
