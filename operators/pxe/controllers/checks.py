"""What must be true before a machine may boot, in the order in which it is reported."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple, Self

from wireloom import App, Condition, Context, Index, Kind
from wireloom.model.objects import Object

from ...kit import names
from ...kit.unreadable import Unreadable, entries_at, find, list_all, text_at
from .. import dnsmasq
from ..decisions import inputs
from ..decisions.inputs import BootOptions, Invalid, Machine
from ..resources import BOOT_OPTIONS, DHCP_SERVER, FILE_SERVER, GROUP, PXE, READY, SERVER_CONFIG, IENode, Site

# A machine may be halfway through its installation, so a mistake in what it is made from takes nothing away.
INVALID_INPUT = ("InvalidNode", "InvalidBootOptions", "InvalidSecret")


class Blocked(Exception):
    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


@dataclass(frozen=True, repr=False)
class BootInputs:
    boot: BootOptions
    machine: Machine
    kernel_args: str
    code: str


class AddressIndexes(NamedTuple):
    """Indexes by MAC and IP address. They read plain objects, so an invalid one matches only its own."""

    asked_for: Index[Object]
    reserved: Index[Object]

    @classmethod
    def of(cls, app: App, site: Site) -> Self:
        nodes = Kind(f"{GROUP}/v1", "IENode")
        hosts = Kind(dnsmasq.API_VERSION, "DhcpHosts", plural="dhcphosts", namespaces=[site.namespace])
        return cls(app.index(nodes)(_asked_for), app.index(hosts)(_reserved))


def _asked_for(node: Object) -> list[str]:
    return [text_at(node, "spec", field).lower() for field in ("macAddress", "ipAddress")]


def _reserved(reservation: Object) -> list[str]:
    host = next(iter(entries_at(reservation, "spec", "hosts")), None)  # Each of ours has one host.
    return [text_at(host, "macs", 0), text_at(host, "ip")]


def check(site: Site, addresses: AddressIndexes, ctx: Context, pxe: PXE) -> BootInputs:
    """Raises Blocked. Deletions are checked first, so that no mistake keeps a withdrawn machine booting."""
    name = pxe.metadata.name
    if pxe.spec.suspend:
        raise Blocked("Suspended", "spec.suspend is true")
    if (node := find(ctx, IENode, name)) is None:
        raise Blocked("IENodeNotFound", f"There is no IENode {name}")
    secret = _secret(site, ctx, pxe.spec.secret_name or name)
    if isinstance(node, Unreadable):
        raise Blocked("InvalidNode", node.problem)
    boot = boot_options(site, ctx)
    with _blocking("InvalidNode"):
        machine = Machine.parse(name, node.spec)
        machine.check_fit(boot)
        kernel_args = inputs.kernel_args("kernelArgs", pxe.spec.kernel_args)
    _check_conflicts(site, addresses, ctx, pxe, machine)
    with _blocking("InvalidSecret", f"Secret {site.namespace}/{secret['metadata']['name']}: "):
        code = inputs.code_in(secret.get("data", {}))
    for kind, wanted in (
        (site.config_maps, (SERVER_CONFIG,)),
        (site.deployments, (DHCP_SERVER, FILE_SERVER)),
    ):
        for part in wanted:
            if not ctx.get(kind, part, namespace=site.namespace):
                message = f"{kind.kind} {site.namespace}/{part} is missing: apply `wireloom pxe manifests`"
                raise Blocked("InstallationIncomplete", message)
    return BootInputs(boot, machine, kernel_args, code)


def boot_options(site: Site, ctx: Context) -> BootOptions:
    with _blocking("InvalidBootOptions", f"ConfigMap {site.namespace}/{BOOT_OPTIONS}: "):
        if (found := ctx.get(site.config_maps, BOOT_OPTIONS, namespace=site.namespace)) is None:
            raise Invalid("it does not exist")
        return BootOptions.parse(found.get("data", {}))


def _check_conflicts(site: Site, addresses: AddressIndexes, ctx: Context, pxe: PXE, machine: Machine) -> None:
    for field, value in (("macAddress", machine.mac), ("ipAddress", str(machine.address))):
        for other in list_all(ctx, IENode, index=(addresses.asked_for, value)):
            rival = find(ctx, PXE, other.metadata.name)
            if rival and not rival.metadata.deletion_timestamp and _rank(rival) < _rank(pxe):
                raise Blocked(
                    "AddressConflict", f"{field} {value} is that of the older PXE {rival.metadata.name}"
                )
        for reservation in list_all(ctx, site.hosts, index=(addresses.reserved, value)):
            if (name := reservation.metadata.name) != machine.name and _is_invalid(find(ctx, PXE, name)):
                message = f"{field} {value} stays reserved for PXE {name} until its mistake is mended"
                raise Blocked("AddressConflict", message)


def _is_invalid(pxe: PXE | Unreadable | None) -> bool:
    """Whether the PXE or its inputs are invalid. It then keeps its reservation, whatever its IENode says."""
    return isinstance(pxe, Unreadable) or bool(pxe and Condition.of(pxe, READY).reason in INVALID_INPUT)


def _rank(pxe: PXE | Unreadable) -> tuple[str, str]:
    """Of two PXEs that ask for one address, the lower in rank gets it: the older."""
    return str(pxe.metadata.creation_timestamp), pxe.metadata.name


def _secret(site: Site, ctx: Context, name: str) -> Object:
    secret = names.is_subdomain(name) and ctx.get(site.secrets, name, namespace=site.namespace)
    if not secret:
        raise Blocked(
            "SecretNotFound", f"There is no Secret {name!r} in {site.namespace}, as secretName asks"
        )
    return secret


@contextmanager
def _blocking(reason: str, context: str = "") -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        raise Blocked(reason, f"{context}{error}") from None
