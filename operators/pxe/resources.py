"""The kinds that users write, and the objects of an installation."""

from typing import NamedTuple, Self

from pydantic import Field

from wireloom import Column, Condition, Kind, Model, Resource

from ..kit.conditions import condition_column
from .dnsmasq import DhcpHosts, DhcpOptions, DnsmasqOptions

GROUP = "dsds.edge.ncr.com"
CONFIGURED, PROVISIONED, READY = "Configured", "Provisioned", "Ready"

BOOT_OPTIONS, SCRIPTS, SERVER_CONFIG = "boot-options", "ipxe-files", "static-file-server-config"
DHCP_SERVER, FILE_SERVER = "dnsmasq-controller", "static-file-server"
SHARED_OPTIONS = "pxe-boot"
CODE_KEY = "activation-code"

NODE = Kind("v1", "Node")


class IENodeSpec(Model):
    mac_address: str
    """Of the interface that boots, as in 52:54:00:12:34:56."""
    ip_address: str
    """Its IPv4 address, in the boot subnet."""
    gateway: str | None = None
    dns_servers: list[str] = Field(default_factory=list)


class IENode(
    Resource,
    api_version=f"{GROUP}/v1",
    scope="Cluster",
    columns=[Column("MAC", ".spec.macAddress"), Column("Address", ".spec.ipAddress")],
):
    """A machine. Its PXE and the Node that it becomes have the same name."""

    spec: IENodeSpec


class PXESpec(Model):
    suspend: bool = False
    """Keep the machine from booting."""
    secret_name: str = ""
    """The Secret with its activation-code. The default is the machine's name."""
    kernel_args: str = ""
    """Added to those of boot-options."""


class PXEStatus(Model):
    observed_generation: int | None = None
    conditions: list[Condition] = Field(default_factory=list)


class PXE(
    Resource,
    api_version=f"{GROUP}/v1",
    scope="Cluster",
    columns=[
        condition_column(READY),
        condition_column(READY, "reason", name="Stage"),
        condition_column(READY, "message", name="Detail"),
    ],
):
    """Asks for the machine of its name to be installed."""

    spec: PXESpec = Field(default_factory=PXESpec)
    status: PXEStatus = Field(default_factory=PXEStatus)


class Site(NamedTuple):
    """The namespaced kinds, narrowed to the installation's namespace."""

    namespace: str
    config_maps: Kind
    secrets: Kind
    deployments: Kind
    hosts: type[DhcpHosts]
    options: type[DhcpOptions]
    shared_options: type[DnsmasqOptions]

    @classmethod
    def of(cls, namespace: str) -> Self:
        here = [namespace]
        return cls(
            namespace,
            # Until it is migrated, the ConfigMap ipxe-files has codes.
            config_maps=Kind("v1", "ConfigMap", namespaces=here, metadata_only=True),
            secrets=Kind("v1", "Secret", namespaces=here),
            deployments=Kind("apps/v1", "Deployment", namespaces=here),
            hosts=DhcpHosts.narrowed(namespaces=here),
            options=DhcpOptions.narrowed(namespaces=here),
            shared_options=DnsmasqOptions.narrowed(namespaces=here),
        )
