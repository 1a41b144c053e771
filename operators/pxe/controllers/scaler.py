"""Runs a cluster's boot services for as long as any machine awaits them."""

from contextlib import suppress

from wireloom import Conflict, Context, Key
from wireloom.model.objects import Object

from ...kit.conditions import is_true
from ...kit.names import digest
from ...kit.unreadable import body_of, find, list_all
from ..decisions import booting
from ..resources import (
    CONFIGURED,
    DHCP_SERVER,
    FILE_SERVER,
    GROUP,
    PROVISIONED,
    PXE,
    SERVER_CONFIG,
    SHARED_OPTIONS,
    Site,
)
from . import checks, scripts

_CONFIG_HASH = f"{GROUP}/config-hash"  # nginx does not reload by itself


def reconcile(site: Site, ctx: Context, key: Key) -> None:
    if not ctx.has(PXE):
        return
    found = (ctx.get(site.deployments, name, namespace=site.namespace) for name in (DHCP_SERVER, FILE_SERVER))
    servers = [one for one in found if one]
    is_running = any(one["spec"]["replicas"] for one in servers)
    if _any_awaits(ctx, live=False) or (is_running and _any_awaits(ctx, live=True)):
        with suppress(checks.Blocked):  # Each PXE reports bad boot options itself.
            _start(site, ctx, servers)
    else:
        _stop(site, ctx, servers)
    _drop_orphaned_scripts(site, ctx)


def _any_awaits(ctx: Context, *, live: bool) -> bool:
    return any(
        not pxe.metadata.deletion_timestamp and is_true(pxe, CONFIGURED) and not is_true(pxe, PROVISIONED)
        for pxe in list_all(ctx, PXE, live=live)
    )


def _start(site: Site, ctx: Context, servers: list[Object]) -> None:
    boot = checks.boot_options(site, ctx)
    config = booting.server_config(boot)
    ctx.apply(booting.shared_options(site.namespace, boot), force=True)
    if holder := ctx.get(site.config_maps, SERVER_CONFIG, namespace=site.namespace):
        ctx.patch(holder, {"data": {"default.conf": config}})
    restart = {"template": {"metadata": {"annotations": {_CONFIG_HASH: digest(config, 64)}}}}
    for server in servers:
        ctx.patch(
            server, {"spec": {"replicas": 1} | (restart if server["metadata"]["name"] == FILE_SERVER else {})}
        )


def _stop(site: Site, ctx: Context, servers: list[Object]) -> None:
    for server in servers:
        ctx.patch(server, {"spec": {"replicas": 0}})
    if shared := find(ctx, site.shared_options, SHARED_OPTIONS, namespace=site.namespace):
        ctx.delete(body_of(shared))


def _drop_orphaned_scripts(site: Site, ctx: Context) -> None:
    """The Secret is read before the PXEs, so a new machine's script cannot pass for an orphan."""
    secret = scripts.find(site, ctx)

    def orphans(*, live: bool) -> list[str]:
        machines = {pxe.metadata.name for pxe in list_all(ctx, PXE, live=live)}
        owners = {key: booting.machine_of(key) for key in secret.get("data", ())}
        return [key for key, owner in owners.items() if owner and owner not in machines]

    if orphans(live=False) and (confirmed := orphans(live=True)):
        with suppress(Conflict):  # that change wakes this key again
            ctx.patch(
                secret, {"data": dict.fromkeys(confirmed)}, version=secret["metadata"]["resourceVersion"]
            )
