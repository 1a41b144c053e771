"""All that must hold before a machine may boot, in the order in which it is reported."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from wireloom import Context, Index, InvalidObject

from ...kit import names
from ..decisions import inputs
from ..decisions.inputs import BootOptions, Invalid, Machine
from ..resources import BOOT_OPTIONS, DHCP_SERVER, FILE_SERVER, PXE, SCRIPTS, SERVER_CONFIG, IENode, Site


class Obstacle(Exception):
    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


@dataclass(frozen=True, repr=False)
class Cleared:
    boot: BootOptions
    machine: Machine
    kernel_args: str
    code: str


def addresses_of(node: IENode) -> list[str]:
    return [node.spec.mac_address.lower(), node.spec.ip_address]


def clear(site: Site, by_address: Index[IENode], ctx: Context, pxe: PXE) -> Cleared:
    name = pxe.metadata.name
    if pxe.spec.suspend:
        raise Obstacle("Suspended", "spec.suspend is true")
    with _as_obstacle("InvalidNode"):
        node = ctx.get(IENode, name)
    if node is None:
        raise Obstacle("IENodeNotFound", f"There is no IENode {name}")
    boot = boot_options(site, ctx)
    with _as_obstacle("InvalidNode"):
        machine = Machine.parse(name, node.spec)
        machine.check_fit(boot)
        kernel_args = inputs.script_text("kernelArgs", pxe.spec.kernel_args)
    _check_rivals(by_address, ctx, pxe, machine)
    code = _code(site, ctx, pxe.spec.secret_name or name)
    for kind, wanted in (
        (site.config_maps, (SCRIPTS, SERVER_CONFIG)),
        (site.deployments, (DHCP_SERVER, FILE_SERVER)),
    ):
        for part in wanted:
            if not ctx.get(kind, part, namespace=site.namespace):
                message = f"{kind.kind} {site.namespace}/{part} is missing: apply `wireloom pxe manifests`"
                raise Obstacle("InstallationIncomplete", message)
    return Cleared(boot, machine, kernel_args, code)


def boot_options(site: Site, ctx: Context) -> BootOptions:
    with _as_obstacle("InvalidBootOptions", f"ConfigMap {site.namespace}/{BOOT_OPTIONS}: "):
        if (found := ctx.get(site.config_maps, BOOT_OPTIONS, namespace=site.namespace)) is None:
            raise Invalid("it does not exist")
        return BootOptions.parse(found.get("data", {}))


def _check_rivals(by_address: Index[IENode], ctx: Context, pxe: PXE, machine: Machine) -> None:
    for field, value in (("macAddress", machine.mac), ("ipAddress", str(machine.address))):
        for other in ctx.list(IENode, index=(by_address, value)):
            rival = ctx.get(PXE, other.metadata.name)
            if rival and not rival.metadata.deletion_timestamp and _seniority(rival) < _seniority(pxe):
                raise Obstacle(
                    "AddressConflict", f"{field} {value} is that of the older PXE {rival.metadata.name}"
                )


def _seniority(pxe: PXE) -> tuple[str, str]:
    return str(pxe.metadata.creation_timestamp), pxe.metadata.name


def _code(site: Site, ctx: Context, name: str) -> str:
    secret = names.is_valid(name, longest=253, dots=True) and ctx.get(
        site.secrets, name, namespace=site.namespace
    )
    if not secret:
        raise Obstacle(
            "SecretNotFound", f"There is no Secret {name!r} in {site.namespace}, as secretName asks"
        )
    with _as_obstacle("InvalidSecret", f"Secret {site.namespace}/{name}: "):
        return inputs.code_in(secret.get("data", {}))


@contextmanager
def _as_obstacle(reason: str, context: str = "") -> Iterator[None]:
    try:
        yield
    except (Invalid, InvalidObject) as error:
        raise Obstacle(reason, f"{context}{error}") from None
