"""Gives one machine its script and its reservation, and takes them away once it has joined."""

from functools import partial

from wireloom import Condition, Context, Key

from ...kit.conditions import is_true
from ...kit.unreadable import body_of, find
from ..decisions import booting
from ..indexes import Indexes
from ..resources import (
    CONFIGURED,
    DHCP_SERVER,
    FILE_SERVER,
    GROUP,
    PROVISIONED,
    PXE,
    READY,
    SHARED_OPTIONS,
    PXEStatus,
    Site,
)
from . import checks, joining, scripts
from .checks import Blocked

FINALIZER = f"{GROUP}/pxe-cleanup"

_joined = partial(Condition, reason="NodeJoined", message="The machine has joined the cluster")
_AWAITING = Condition(type=PROVISIONED, status=False, reason="AwaitingNode", message="It has no Node yet")
_APPLIED = Condition(type=CONFIGURED, status=True, reason="Applied", message="It has a script and an address")
_KEPT = Condition(type=CONFIGURED, status=True, reason="Kept", message="It keeps its last script and address")


def reconcile(site: Site, indexes: Indexes, ctx: Context, key: Key) -> None:
    if (pxe := ctx.get(PXE, key)) is None:
        return
    if is_true(pxe, PROVISIONED) or joining.has_joined(site, indexes, ctx, key.name):
        # Record it first, so that the machine is not reinstalled if its Node goes again at any moment.
        pxe = _report(ctx, pxe, _joined(type=PROVISIONED, status=True))
        clean(site, ctx, key)
        _report(ctx, pxe, _joined(type=CONFIGURED, status=False), _joined(type=READY, status=True))
        return
    try:
        boot, machine, script = checks.check(site, indexes, ctx, pxe)
        scripts.write(site, ctx, booting.script_key(machine), script)
    except Blocked as blocked:
        unmet = partial(Condition, status=False, reason=blocked.reason, message=str(blocked))
        if blocked.reason in checks.INVALID_INPUT and is_true(pxe, CONFIGURED):
            _report(ctx, pxe, _AWAITING, _KEPT, unmet(type=READY))
        else:
            _drop_reservation(site, ctx, key.name)
            _report(ctx, pxe, _AWAITING, unmet(type=CONFIGURED), unmet(type=READY))
            scripts.remove(site, ctx, key.name)  # Last: reading scripts blanks their words in messages.
    else:
        ctx.apply(booting.options(site.namespace, boot, machine), owner=pxe, adopt=True, force=True)
        ctx.apply(booting.reservation(site.namespace, boot, machine), owner=pxe, adopt=True, force=True)
        _report(ctx, pxe, _AWAITING, _APPLIED, _readiness(site, ctx))


def clean(site: Site, ctx: Context, key: Key) -> None:
    """The reservation goes first, so that no machine gets an address without the rest."""
    _drop_reservation(site, ctx, key.name)
    scripts.remove(site, ctx, key.name)


def _drop_reservation(site: Site, ctx: Context, name: str) -> None:
    for kind in (site.hosts, site.options):
        if ctx.has(kind) and (obj := find(ctx, kind, name, namespace=site.namespace)):
            ctx.delete(body_of(obj))


def _readiness(site: Site, ctx: Context) -> Condition:
    def is_up(name: str) -> bool:
        deployment = ctx.get(site.deployments, name, namespace=site.namespace) or {}
        return bool(
            deployment.get("spec", {}).get("replicas")
            and deployment.get("status", {}).get("availableReplicas")
        )

    awaited = [f"Deployment {name}" for name in (DHCP_SERVER, FILE_SERVER) if not is_up(name)]
    if not find(ctx, site.shared_options, SHARED_OPTIONS, namespace=site.namespace):
        awaited.append("the shared DnsmasqOptions")
    if awaited:
        return Condition(
            type=READY, status=False, reason="ServersStarting", message=f"Waiting for {', '.join(awaited)}"
        )
    return Condition(
        type=READY, status=True, reason="ReadyToBoot", message="Boot the machine from the network"
    )


def _report(ctx: Context, pxe: PXE, *conditions: Condition) -> PXE:
    return ctx.patch_status(
        pxe, PXEStatus(observed_generation=pxe.metadata.generation), conditions=conditions
    )
