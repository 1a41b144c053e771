"""Keeps our copy of the licence Secret in a node's namespace. A Secret that someone else made stays whole."""

from contextlib import suppress
from http import HTTPStatus

from wireloom import AlreadyExists, ApiError, Conflict, Context
from wireloom.model.objects import Object

from ...apis.srlinux.kinds import DOMAIN
from ...kit.manifests import manifest
from ..decisions import licences
from ..resources import LICENCE_SECRET, LICENCES


def provide(ctx: Context, source_namespace: str, namespace: str) -> tuple[list[str], str]:
    """The keys that the namespace then has, and the namespace in which a user should add one."""
    source = ctx.get(LICENCE_SECRET, LICENCES, namespace=source_namespace)
    local = ctx.get(LICENCE_SECRET, LICENCES, namespace=namespace)
    if source is None or namespace == source_namespace:
        return list((local or {}).get("data", ())), source_namespace
    wanted = source.get("data", {})
    if local is None:
        try:
            local = ctx.create(
                manifest("v1", "Secret", LICENCES, namespace, **licences.update({}, (), wanted))
            )
        except AlreadyExists:  # A neighbour or a user was quicker.
            local = ctx.get(LICENCE_SECRET, LICENCES, namespace=namespace, live=True) or {}
        return list(local.get("data", ())), source_namespace

    data, ours = local.get("data", {}), licences.copied_keys(local, wanted)
    if ours is None and _is_unmarked_copy(ctx, local):
        ours = set(data)
    if ours is None:
        return list(data), namespace
    change = licences.update(data, ours, wanted)
    with suppress(Conflict):  # The Secret has changed since it was read, which runs this key again.
        ctx.patch(local, change, version=local["metadata"]["resourceVersion"])
    return [key for key, value in (data | change["data"]).items() if value is not None], source_namespace


def _is_unmarked_copy(ctx: Context, secret: Object) -> bool:
    """Whether an earlier release made it. Equal data would not prove that, but the field managers do.

    A dry run that changes the type and every key conflicts with anyone else who has set one of them.
    If nobody has, it gets as far as validation, which refuses to change a Secret's type.
    """
    if not secret.get("data") or licences.COPIED in secret["metadata"].get("annotations", ()):
        return False
    other = {key: "" if value else "AA==" for key, value in secret["data"].items()}
    namespace = secret["metadata"]["namespace"]
    try:
        ctx.dry_run(manifest("v1", "Secret", LICENCES, namespace, type=f"{DOMAIN}/dry-run", data=other))
    except Conflict:
        return False
    except ApiError as error:
        if error.code != HTTPStatus.UNPROCESSABLE_ENTITY:
            raise
        return True
    return False  # The Secret has just been deleted.
