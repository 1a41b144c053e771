"""Refuses a ConfigMap at home whose name is in use anywhere, if it has the label `unique`."""

from typing import Any

from wireloom import HOME, AdmissionRequest, App, Context, Denied, Kind

app = App()
CONFIG_MAP = Kind("v1", "ConfigMap")


@app.index(CONFIG_MAP)
def by_name(config_map: dict[str, Any]) -> str:
    return str(config_map["metadata"]["name"])


@app.validate(CONFIG_MAP, clusters=HOME, labels="unique")
def unique(ctx: Context, request: AdmissionRequest[dict[str, Any]]) -> None:
    if ctx.lookup(by_name, request.name):
        raise Denied("the name is in use")
