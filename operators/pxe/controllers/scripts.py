"""The Secret that has a site's iPXE scripts, one key for each machine. They contain the activation codes.

Once a run has read this Secret, Wireloom blanks the scripts' text in that run's messages. That text includes
names, addresses and the word "boot", so report what a user must read before calling these functions.
"""

import base64
from collections.abc import Mapping

from wireloom import AlreadyExists, ApiError, Context
from wireloom.model.objects import Object

from ...kit.manifests import manifest
from ..decisions import booting
from ..resources import SCRIPTS, Site
from .checks import Blocked

_CAPACITY = 1 << 20  # of a Secret's values, in bytes


def find(site: Site, ctx: Context, *, live: bool = False) -> Object:
    return ctx.get(site.secrets, SCRIPTS, namespace=site.namespace, live=live) or {}


def write(site: Site, ctx: Context, key: str, script: str) -> None:
    """Only this machine's keys are sent, since others write theirs at the same time."""
    full = Blocked(
        "ScriptsFull", f"Secret {site.namespace}/{SCRIPTS} has no room until other machines have joined"
    )
    secret = _find_or_create(site, ctx)
    own = _keys_of(booting.machine_of(key), secret)
    others = (value for other, value in secret.get("data", {}).items() if other not in own)
    if sum(len(base64.b64decode(value)) for value in others) + len(script) > _CAPACITY:
        raise full
    try:
        ctx.patch(secret, {"data": dict.fromkeys(own) | {key: _encoded(script)}})
    except ApiError as error:
        if error.code in (413, 422) and not secret.get("immutable"):  # Others have taken the room meanwhile.
            raise full from None
        raise


def add_missing(site: Site, ctx: Context, scripts: Mapping[str, str]) -> None:
    """A machine that has a script in the Secret keeps that one."""
    secret = _find_or_create(site, ctx)
    served = set(map(booting.machine_of, secret.get("data", ())))
    missing = {key: _encoded(text) for key, text in scripts.items() if booting.machine_of(key) not in served}
    if missing:
        ctx.patch(secret, {"data": missing})


def remove(site: Site, ctx: Context, machine: str) -> None:
    if own := _keys_of(machine, secret := find(site, ctx)):
        ctx.patch(secret, {"data": dict.fromkeys(own)})


def _find_or_create(site: Site, ctx: Context) -> Object:
    try:
        return find(site, ctx) or ctx.create(manifest("v1", "Secret", SCRIPTS, site.namespace))
    except AlreadyExists:
        return find(site, ctx, live=True)


def _keys_of(machine: str, secret: Object) -> list[str]:
    return [key for key in secret.get("data", ()) if booting.machine_of(key) == machine]


def _encoded(script: str) -> str:
    return base64.b64encode(script.encode()).decode()
