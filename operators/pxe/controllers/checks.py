"""What must be true before a machine may boot, in the order in which it is reported."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from wireloom import Condition, Context

from ...kit import names
from ...kit.unreadable import Unreadable, find, list_all
from ..decisions import booting, inputs
from ..decisions.inputs import BootOptions, Invalid, Machine
from ..indexes import Indexes
from ..resources import BOOT_OPTIONS, DHCP_SERVER, FILE_SERVER, PXE, READY, SERVER_CONFIG, IENode, Site

# A machine may be halfway through its installation, so a mistake in what it is made from takes nothing away.
INVALID_INPUT = ("InvalidNode", "InvalidBootOptions", "InvalidSecret")


class Blocked(Exception):
    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class AddressConflict(NamedTuple):
    message: str
    is_ending: bool  # What has the address is being deleted.


def check(site: Site, indexes: Indexes, ctx: Context, pxe: PXE) -> tuple[BootOptions, Machine, str]:
    """The site's options, the machine and its iPXE script. Raises Blocked."""
    # Deletions are checked first, so that no mistake keeps a withdrawn machine booting.
    name = pxe.metadata.name
    if pxe.spec.suspend:
        raise Blocked("Suspended", "spec.suspend is true")
    if (node := find(ctx, IENode, name)) is None:
        raise Blocked("IENodeNotFound", f"There is no IENode {name}")
    secret_name = pxe.spec.secret_name or name
    secret = names.is_subdomain(secret_name) and ctx.get(site.secrets, secret_name, namespace=site.namespace)
    if not secret:
        message = f"There is no Secret {secret_name!r} in {site.namespace}, as secretName asks"
        raise Blocked("SecretNotFound", message)
    if isinstance(node, Unreadable):
        raise Blocked("InvalidNode", node.problem)
    boot = boot_options(site, ctx)
    with _blocking("InvalidNode"):
        machine = Machine.parse(name, node.spec)
        machine.check_fit(boot)
        kernel_args = inputs.kernel_args("kernelArgs", pxe.spec.kernel_args)
    if conflict := next(conflicts(site, indexes, ctx, machine, pxe), None):
        raise Blocked("AddressConflict", conflict.message)
    with _blocking("InvalidSecret", f"Secret {site.namespace}/{secret_name}: "):
        code = inputs.code_in(secret.get("data", {}))
    parts = {SERVER_CONFIG: site.config_maps, DHCP_SERVER: site.deployments, FILE_SERVER: site.deployments}
    for part, kind in parts.items():
        if not ctx.get(kind, part, namespace=site.namespace):
            message = f"{kind.kind} {site.namespace}/{part} is missing: apply `wireloom pxe manifests`"
            raise Blocked("InstallationIncomplete", message)
    return boot, machine, booting.script(boot, machine, kernel_args, code)


def boot_options(site: Site, ctx: Context) -> BootOptions:
    with _blocking("InvalidBootOptions", f"ConfigMap {site.namespace}/{BOOT_OPTIONS}: "):
        if (found := ctx.get(site.config_maps, BOOT_OPTIONS, namespace=site.namespace)) is None:
            raise Invalid("it does not exist")
        return BootOptions.parse(found.get("data", {}))


def conflicts(
    site: Site, indexes: Indexes, ctx: Context, machine: Machine, pxe: PXE | None, *, live: bool = False
) -> Iterator[AddressConflict]:
    """Why the machine cannot have its addresses. `pxe` is None for a new one, which is the youngest."""
    for field, value in (("macAddress", machine.mac), ("ipAddress", str(machine.address))):
        for other in list_all(ctx, IENode, index=(indexes.asked_for, value), live=live):
            name = other.metadata.name
            rival = find(ctx, PXE, name, live=live) if name != machine.name else None
            if rival and not rival.metadata.deletion_timestamp and (not pxe or _rank(rival) < _rank(pxe)):
                message = f"{field} {value} is that of the older PXE {name}"
                yield AddressConflict(message, is_ending=bool(other.metadata.deletion_timestamp))
        for reservation in list_all(ctx, site.hosts, index=(indexes.reserved, value), live=live):
            name = reservation.metadata.name
            rival = find(ctx, PXE, name, live=live) if name != machine.name else None
            if rival and _is_invalid(rival):
                message = f"{field} {value} stays reserved for PXE {name} until its mistake is mended"
                yield AddressConflict(message, is_ending=bool(rival.metadata.deletion_timestamp))


def _is_invalid(pxe: PXE | Unreadable) -> bool:
    """Whether the PXE or its inputs are invalid. It then keeps its reservation, whatever its IENode says."""
    return isinstance(pxe, Unreadable) or Condition.of(pxe, READY).reason in INVALID_INPUT


def _rank(pxe: PXE | Unreadable) -> tuple[str, str]:
    """Of two PXEs that ask for one address, the lower in rank gets it: the older."""
    return str(pxe.metadata.creation_timestamp), pxe.metadata.name


@contextmanager
def _blocking(reason: str, context: str = "") -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        raise Blocked(reason, f"{context}{error}") from None
