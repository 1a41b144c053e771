"""An operator that needs a library which Wireloom's image lacks: it renders a banner for each Widget."""

from jinja2 import Template
from pydantic import BaseModel

from wireloom import App, Context, Key, Kind

WIDGET = Kind("example.com/v1", "Widget")
CONFIG_MAP = Kind("v1", "ConfigMap")


class Settings(BaseModel):
    banner_template: str = "{{ metadata.name }} has size {{ spec.size }}"
    """A Jinja template, which is given the Widget's fields."""


def app(settings: Settings) -> App:
    app, template = App(), Template(settings.banner_template)

    @app.controller(WIDGET, owns=[CONFIG_MAP])
    def banner(ctx: Context, key: Key) -> None:
        if widget := ctx.get(WIDGET, key):
            metadata = {"name": f"{key.name}-banner", "namespace": key.namespace}
            data = {"text": template.render(widget)}
            child = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}
            ctx.apply(child, owner=widget)

    return app
