"""Delivers Parcels. Its key in edge2 hangs while a file exists, and TEST_STAMP goes into each ConfigMap."""

import os
import time
from pathlib import Path

from pydantic import BaseModel

from wireloom import App, Kind

PARCEL = Kind("example.com/v1", "Parcel", namespaces=[os.environ["TEST_NAMESPACE"]])


class Settings(BaseModel):
    test_stamp: str = "old"


def app(settings: Settings):
    operator = App()

    @operator.controller(PARCEL, fan_out=lambda parcel: parcel["spec"]["clusters"], owns=[Kind.ANY])
    def deliver(ctx, key):
        while key.cluster == "edge2" and Path(os.environ["TEST_FOLDER"], "hang").exists():
            time.sleep(0.05)
        if parcel := ctx.get(PARCEL, key):
            stamped = [one | {"data": {"stamp": settings.test_stamp}} for one in parcel["spec"]["manifests"]]
            ctx.apply_all(stamped, owner=parcel)

    return operator
