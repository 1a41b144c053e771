"""What the DHCP server and the file server are given, so that a machine boots."""

from wireloom import Metadata

from ...kit.names import digest
from .. import dnsmasq
from ..dnsmasq import CONTROLLER, DhcpHosts, DhcpOptions, DnsmasqOptions, Option, Setting
from ..resources import GROUP, SHARED_OPTIONS
from .inputs import BootOptions, Machine

_KEYWORDS = ("ignore", "infinite")

# A script goes only to its own machine's address, and a new machine needs no new config.
_SERVER_CONFIG = """\
server {{
    listen {port};
    autoindex off;
    location /images/ {{
        root /srv;
        try_files $uri =404;
    }}
    location /loaders/ {{
        root /srv;
        default_type application/efi;
        try_files $uri =404;
    }}
    location ~ "^/ipxe/(?<machine>[a-z0-9.-]+)\\.ipxe$" {{
        root /srv/ipxe;
        default_type text/plain;
        try_files /${{machine}}_$remote_addr.ipxe =404;
    }}
    location / {{
        return 404;
    }}
}}
"""


def server_config(boot: BootOptions) -> str:
    return _SERVER_CONFIG.format(port=boot.port)


def shared_options(namespace: str, boot: BootOptions) -> DnsmasqOptions:
    """Firmware gets a loader. iPXE then asks again and gets its script, not the loader, so it cannot loop.

    In IANA's architectures, 0 is a BIOS, 7 x64 UEFI and 9 EFI byte code. 20, 16 and 17 are those over HTTP.
    """
    lines: list[tuple[dnsmasq.Directive, list[str]]] = [
        (
            "dhcp-range",
            [str(boot.subnet.network_address), "static", str(boot.subnet.netmask), boot.lease_time],
        ),
        ("dhcp-ignore", ["tag:!known"]),
        ("dhcp-userclass", ["set:ipxe", "iPXE"]),
        ("dhcp-match", ["set:bios", "option:client-arch", "0"]),
        ("dhcp-match", ["set:efi", "option:client-arch", "7"]),
        ("dhcp-match", ["set:efi", "option:client-arch", "9"]),
        ("tag-if", ["set:loadbios", "tag:bios", "tag:!ipxe"]),
        ("tag-if", ["set:loadefi", "tag:efi", "tag:!ipxe"]),
        ("dhcp-boot", ["tag:loadbios", boot.bios_loader]),
        ("dhcp-boot", ["tag:loadefi", boot.uefi_loader]),
        ("dhcp-match", ["set:httpbios", "option:client-arch", "20"]),
        ("dhcp-match", ["set:httpefi", "option:client-arch", "16"]),
        ("dhcp-match", ["set:httpefi", "option:client-arch", "17"]),
        ("dhcp-boot", ["tag:httpbios", "tag:!ipxe", boot.url(f"/loaders/{boot.bios_loader}")]),
        ("dhcp-boot", ["tag:httpefi", "tag:!ipxe", boot.url(f"/loaders/{boot.uefi_loader}")]),
        # HTTP boot ignores an offer that lacks this vendor class.
        ("dhcp-option-force", ["tag:httpbios", "tag:!ipxe", "60", "HTTPClient"]),
        ("dhcp-option-force", ["tag:httpefi", "tag:!ipxe", "60", "HTTPClient"]),
    ]
    settings = [Setting(key=key, values=values) for key, values in lines]
    spec = dnsmasq.DnsmasqOptionsSpec(controller=CONTROLLER, options=settings)
    return DnsmasqOptions(metadata=Metadata(name=SHARED_OPTIONS, namespace=namespace), spec=spec)


def host_name(name: str) -> str:
    """What DHCP tells a machine. dnsmasq takes no domain from a reservation."""
    return name.partition(".")[0]


def reservation(namespace: str, boot: BootOptions, machine: Machine) -> DhcpHosts:
    """It matches any client identifier, since the stages of a boot send different ones."""
    hostname = host_name(machine.name)
    is_ambiguous = hostname[0].isdigit() or hostname in _KEYWORDS  # dnsmasq would take it for something else
    host = dnsmasq.Host(
        macs=[machine.mac],
        clientID="*",
        set_tags=[_tag(machine)],
        ip=str(machine.address),
        hostname=None if is_ambiguous else hostname,
        lease_time=boot.lease_time,
    )
    spec = dnsmasq.DhcpHostsSpec(controller=CONTROLLER, hosts=[host])
    return DhcpHosts(metadata=_metadata(namespace, machine), spec=spec)


def options(namespace: str, boot: BootOptions, machine: Machine) -> DhcpOptions:
    """An option with no value keeps dnsmasq from offering its own host in that role."""
    tag, script_url = _tag(machine), boot.url(f"/ipxe/{machine.name}.ipxe")
    told = [
        Option(tags=[tag], key="option:router", values=[str(machine.gateway)] if machine.gateway else []),
        Option(tags=[tag], key="option:dns-server", values=list(map(str, machine.dns_servers))),
        Option(tags=[tag, "ipxe"], key="option:bootfile-name", values=[script_url]),
    ]
    spec = dnsmasq.DhcpOptionsSpec(controller=CONTROLLER, options=told)
    return DhcpOptions(metadata=_metadata(namespace, machine), spec=spec)


def script_key(machine: Machine) -> str:
    return f"{machine.name}_{machine.address}.ipxe"


def machine_of(key: str) -> str:
    """Empty if the key is not that of a machine's script."""
    return key.partition("_")[0] if "_" in key and key.endswith(".ipxe") else ""


def script(boot: BootOptions, machine: Machine, kernel_args: str, code: str) -> str:
    words = [
        "initrd=initrd",
        boot.kernel_args,
        kernel_args,
        f"hostname={machine.name}",
        f"activation_code={code}",
    ]
    kernel = " ".join(filter(None, ["kernel", boot.url(boot.kernel), *words]))
    return f"#!ipxe\n{kernel}\ninitrd --name initrd {boot.url(boot.initrd)}\nboot\n"


def _tag(machine: Machine) -> str:
    return f"n{digest(machine.name, 12)}"


def _metadata(namespace: str, machine: Machine) -> Metadata:
    return Metadata(name=machine.name, namespace=namespace, labels={f"{GROUP}/pxe": machine.name})
