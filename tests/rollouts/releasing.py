"""Puts TEST_STAMP on Widgets and into Parcels' ConfigMaps. It notes each run, and raises for `bad`."""

import os
from pathlib import Path

from pydantic import BaseModel

from wireloom import App, Kind

PARCEL = Kind("example.com/v1", "Parcel", namespaces=[os.environ["TEST_NAMESPACE"]])
WIDGET = Kind("example.com/v1", "Widget", namespaces=[os.environ["TEST_NAMESPACE"]])


class Settings(BaseModel):
    test_stamp: str = "old"


def app(settings: Settings):
    operator = App()

    def begin(key):
        with Path(os.environ["TEST_FOLDER"], "runs").open("a") as file:
            file.write(f"{settings.test_stamp} {key.cluster}\n")
        if settings.test_stamp == "bad":
            raise ValueError("a wrong default")

    @operator.controller(WIDGET)
    def widget(ctx, key):
        begin(key)
        if obj := ctx.get(WIDGET, key):
            ctx.patch(obj, {"metadata": {"labels": {"seen": f"{settings.test_stamp}-{obj['spec']['size']}"}}})

    @operator.controller(PARCEL, fan_out=lambda parcel: parcel["spec"]["clusters"], owns=[Kind.ANY])
    def deliver(ctx, key):
        begin(key)
        if parcel := ctx.get(PARCEL, key):
            manifests = parcel["spec"]["manifests"]
            stamped = [one | {"data": one["data"] | {"stamp": settings.test_stamp}} for one in manifests]
            ctx.apply_all(stamped, owner=parcel)

    return operator
