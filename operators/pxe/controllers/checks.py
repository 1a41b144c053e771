"""All that must hold before a machine may boot, in the order in which it is reported."""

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
from ..resources import (
    BOOT_OPTIONS,
    DHCP_SERVER,
    FILE_SERVER,
    GROUP,
    PXE,
    READY,
    SERVER_CONFIG,
    IENode,
    Site,
)

# A machine may be halfway through its installation, so a mistake in what it is made from takes nothing away.
MISTAKES = ("InvalidNode", "InvalidBootOptions", "InvalidSecret")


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


class Addresses(NamedTuple):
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


def clear(site: Site, addresses: Addresses, ctx: Context, pxe: PXE) -> Cleared:
    """Deletions are looked for first, so that no mistake keeps a withdrawn machine booting."""
    name = pxe.metadata.name
    if pxe.spec.suspend:
        raise Obstacle("Suspended", "spec.suspend is true")
    if (node := find(ctx, IENode, name)) is None:
        raise Obstacle("IENodeNotFound", f"There is no IENode {name}")
    secret = _secret(site, ctx, pxe.spec.secret_name or name)
    if isinstance(node, Unreadable):
        raise Obstacle("InvalidNode", node.problem)
    boot = boot_options(site, ctx)
    with _as_obstacle("InvalidNode"):
        machine = Machine.parse(name, node.spec)
        machine.check_fit(boot)
        kernel_args = inputs.kernel_args("kernelArgs", pxe.spec.kernel_args)
    _check_rivals(site, addresses, ctx, pxe, machine)
    with _as_obstacle("InvalidSecret", f"Secret {site.namespace}/{secret['metadata']['name']}: "):
        code = inputs.code_in(secret.get("data", {}))
    for kind, wanted in (
        (site.config_maps, (SERVER_CONFIG,)),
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


def _check_rivals(site: Site, addresses: Addresses, ctx: Context, pxe: PXE, machine: Machine) -> None:
    for field, value in (("macAddress", machine.mac), ("ipAddress", str(machine.address))):
        for other in list_all(ctx, IENode, index=(addresses.asked_for, value)):
            rival = find(ctx, PXE, other.metadata.name)
            if rival and not rival.metadata.deletion_timestamp and _seniority(rival) < _seniority(pxe):
                raise Obstacle(
                    "AddressConflict", f"{field} {value} is that of the older PXE {rival.metadata.name}"
                )
        for reservation in list_all(ctx, site.hosts, index=(addresses.reserved, value)):
            if (name := reservation.metadata.name) != machine.name and _awaits_mending(find(ctx, PXE, name)):
                message = f"{field} {value} stays reserved for PXE {name} until its mistake is mended"
                raise Obstacle("AddressConflict", message)


def _awaits_mending(pxe: PXE | Unreadable | None) -> bool:
    """Such a machine keeps its reservation, whatever its IENode says now."""
    return isinstance(pxe, Unreadable) or bool(pxe and Condition.of(pxe, READY).reason in MISTAKES)


def _seniority(pxe: PXE | Unreadable) -> tuple[str, str]:
    return str(pxe.metadata.creation_timestamp), pxe.metadata.name


def _secret(site: Site, ctx: Context, name: str) -> Object:
    secret = names.is_valid(name, longest=253, dots=True) and ctx.get(
        site.secrets, name, namespace=site.namespace
    )
    if not secret:
        raise Obstacle(
            "SecretNotFound", f"There is no Secret {name!r} in {site.namespace}, as secretName asks"
        )
    return secret


@contextmanager
def _as_obstacle(reason: str, context: str = "") -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        raise Obstacle(reason, f"{context}{error}") from None
