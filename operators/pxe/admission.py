"""Refuses what would get `InvalidNode`, `InvalidBootOptions` or `AddressConflict` by its own doing."""

from collections.abc import Callable
from functools import partial
from typing import Any

from wireloom import AdmissionRequest, App, Context
from wireloom.model.objects import Object

from ..kit.admission import BEST_EFFORT, refuse_new_fault, report_conflict
from ..kit.conditions import is_true
from ..kit.unreadable import find
from .controllers import checks, joining
from .decisions import inputs
from .decisions.inputs import BootOptions, Invalid, Machine
from .indexes import Indexes
from .resources import BOOT_OPTIONS, NODE, PROVISIONED, PXE, IENode, Site


def declare(app: App, site: Site, indexes: Indexes) -> None:
    reads = PXE, IENode, NODE, site.hosts
    app.validate(IENode, name="pxe-machine", reads=reads, **BEST_EFFORT)(partial(_machine, site, indexes))
    app.validate(PXE, name="pxe-boot", reads=reads, **BEST_EFFORT)(partial(_boot, site, indexes))
    app.validate(site.config_maps, name="pxe-boot-options", **BEST_EFFORT)(_boot_options)


def _machine(site: Site, indexes: Indexes, ctx: Context, request: AdmissionRequest[IENode]) -> None:
    """Whether it fits the subnet is left to the controller, since boot-options may be edited next."""
    node, old = request.object, request.old
    refuse_new_fault(request, _fault_in_machine)
    if old and inputs.addresses_of(old) == inputs.addresses_of(node):
        return

    def conflict(*, live: bool) -> str:
        pxe = find(ctx, PXE, request.name, live=live)
        return _conflict(site, indexes, ctx, node, pxe, live=live) if isinstance(pxe, PXE) else ""

    if found := conflict(live=False) and conflict(live=True):
        report_conflict(request, found)


def _boot(site: Site, indexes: Indexes, ctx: Context, request: AdmissionRequest[PXE]) -> None:
    pxe, old, is_new = request.object, request.old, request.operation == "CREATE"
    refuse_new_fault(request, lambda one: _fault(inputs.kernel_args, "kernelArgs", one.spec.kernel_args))
    if old and not old.spec.suspend:
        return

    def conflict(*, live: bool) -> str:
        if not isinstance(node := find(ctx, IENode, request.name, live=live), IENode):
            return ""
        return _conflict(site, indexes, ctx, node, pxe, is_new=is_new, live=live)

    if found := conflict(live=False) and conflict(live=True):
        report_conflict(request, found)


def _boot_options(ctx: Context, request: AdmissionRequest[Object]) -> None:
    if request.name == BOOT_OPTIONS:
        refuse_new_fault(request, lambda one: _fault(BootOptions.parse, one.get("data", {})))


def _conflict(
    site: Site, indexes: Indexes, ctx: Context, node: IENode, pxe: PXE, *, is_new: bool = False, live: bool
) -> str:
    """One that the caches show must be confirmed `live`, since the rival may have changed a moment ago."""
    if pxe.spec.suspend or pxe.metadata.deletion_timestamp or _fault_in_machine(node):
        return ""
    machine = Machine.parse(node.metadata.name, node.spec)
    conflicts = checks.conflicts(site, indexes, ctx, machine, None if is_new else pxe, live=live)
    lasting = next((one.message for one in conflicts if not one.is_ending), "")
    # A machine that has joined needs no address, and its PXE has no status to say so after a restore.
    if lasting and (is_true(pxe, PROVISIONED) or joining.has_joined(site, indexes, ctx, machine.name)):
        return ""
    return lasting


def _fault_in_machine(node: IENode) -> str:
    return _fault(Machine.parse, node.metadata.name, node.spec)


def _fault(parse: Callable[..., object], *arguments: Any) -> str:
    try:
        parse(*arguments)
    except Invalid as error:
        return str(error)
    return ""
