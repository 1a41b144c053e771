"""The least that kopf can do with each Pod: an async event handler, which stores nothing on the object."""

import os
from pathlib import Path
from typing import Any

import kopf

COUNT = int(os.environ["POD_COUNT"])
seen: set[str | None] = set()


@kopf.on.startup()
async def configure(settings: kopf.OperatorSettings, **_: Any) -> None:
    settings.posting.enabled = False


@kopf.on.event("v1", "pods")
async def take_in(uid: str | None, **_: Any) -> None:
    seen.add(uid)
    if len(seen) == COUNT:
        Path("done").touch()
