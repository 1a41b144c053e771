"""What must be true before a machine may boot, in the order in which it is reported."""

from collections.abc import Iterator
from contextlib import contextmanager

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
    _check_conflicts(site, indexes, ctx, pxe, machine)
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


def _check_conflicts(site: Site, indexes: Indexes, ctx: Context, pxe: PXE, machine: Machine) -> None:
    for field, value in (("macAddress", machine.mac), ("ipAddress", str(machine.address))):
        for other in list_all(ctx, IENode, index=(indexes.asked_for, value)):
            rival = find(ctx, PXE, other.metadata.name)
            if rival and not rival.metadata.deletion_timestamp and _rank(rival) < _rank(pxe):
                raise Blocked(
                    "AddressConflict", f"{field} {value} is that of the older PXE {rival.metadata.name}"
                )
        for reservation in list_all(ctx, site.hosts, index=(indexes.reserved, value)):
            if (name := reservation.metadata.name) != machine.name and _is_invalid(find(ctx, PXE, name)):
                message = f"{field} {value} stays reserved for PXE {name} until its mistake is mended"
                raise Blocked("AddressConflict", message)


def _is_invalid(pxe: PXE | Unreadable | None) -> bool:
    """Whether the PXE or its inputs are invalid. It then keeps its reservation, whatever its IENode says."""
    return isinstance(pxe, Unreadable) or bool(pxe and Condition.of(pxe, READY).reason in INVALID_INPUT)


def _rank(pxe: PXE | Unreadable) -> tuple[str, str]:
    """Of two PXEs that ask for one address, the lower in rank gets it: the older."""
    return str(pxe.metadata.creation_timestamp), pxe.metadata.name


@contextmanager
def _blocking(reason: str, context: str = "") -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        raise Blocked(reason, f"{context}{error}") from None
