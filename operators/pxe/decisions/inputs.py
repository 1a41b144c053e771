"""All that users write, checked. What passes can add no line or word to a config or a script."""

import base64
import re
from collections.abc import Mapping
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network
from typing import Self

from ...kit import names
from ...kit.unreadable import Unreadable, text_at
from ..resources import CODE_KEY, IENode, IENodeSpec

_MAC = re.compile(r"[0-9a-f]{2}(:[0-9a-f]{2}){5}")
# iPXE splits a line at white space, with no quotes or escapes. It acts on a word that is an operator or
# begins with "#", expands "${...}" in any word, and joins a line that ends in a backslash to the next.
_SCRIPT_SYNTAX = re.compile(r"[^ -~]|\$\{|(?<!\S)(#|(;|&&|\|\|)(?!\S))|\\(?= *$)")
_PLACES = {"#": " at the start of a word", "\\": " at its end"} | dict.fromkeys(
    (";", "&&", "||"), " as a word"
)
_LOCATION = re.compile(r"(http://[^/\s#]+)?/[^\s#]*")
_FILE_NAME = re.compile(r"\w[-\w./]{0,126}", re.ASCII)
_LEASE_TIME = re.compile(r"([0-9]{1,9})([smhdw]?)")
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_CODE = re.compile(rb"[A-Za-z0-9._~+/=-]{1,256}")
_MOST_DNS_SERVERS = 32  # with room to spare in a DHCP packet, and in a line of dnsmasq's
_DEFAULTS = {
    "kernel-args": "",
    "http-port": "8090",
    "lease-time": "1h",
    "bios-loader": "undionly.kpxe",
    "uefi-loader": "ipxe.efi",
}


class Invalid(Exception):
    """The message names the field."""


@dataclass(frozen=True)
class BootOptions:
    """A site's ConfigMap boot-options, checked and with its defaults filled in."""

    server: IPv4Address
    subnet: IPv4Network
    kernel: str
    initrd: str
    kernel_args: str
    port: int
    lease_time: str
    bios_loader: str
    uefi_loader: str

    @classmethod
    def parse(cls, data: Mapping[str, str]) -> Self:
        given = _DEFAULTS | {key: text.strip() for key, text in data.items() if text.strip()}
        for key in ("server-ip", "subnet", "kernel-url", "initrd-url"):
            if key not in given:
                raise Invalid(f"{key} is missing")
        if not (re.fullmatch("[0-9]{1,5}", port := given["http-port"]) and 0 < int(port) < 65536):
            raise Invalid(f"http-port {port!r} is not a port")
        server, subnet = address("server-ip", given["server-ip"]), _subnet(given["subnet"])
        if server not in subnet or server in (subnet.network_address, subnet.broadcast_address):
            raise Invalid(f"server-ip {server} is not a host's address in the subnet {subnet}")
        return cls(
            server=server,
            subnet=subnet,
            kernel=_location("kernel-url", given["kernel-url"]),
            initrd=_location("initrd-url", given["initrd-url"]),
            kernel_args=kernel_args("kernel-args", given["kernel-args"]),
            port=int(port),
            lease_time=_lease_time(given["lease-time"]),
            bios_loader=_file_name("bios-loader", given["bios-loader"]),
            uefi_loader=_file_name("uefi-loader", given["uefi-loader"]),
        )

    def url(self, location: str) -> str:
        return f"http://{self.server}:{self.port}{location}" if location.startswith("/") else location


@dataclass(frozen=True)
class Machine:
    name: str
    mac: str
    address: IPv4Address
    gateway: IPv4Address | None
    dns_servers: list[IPv4Address]

    @classmethod
    def parse(cls, name: str, spec: IENodeSpec) -> Self:
        if not names.is_valid(name, dots=True):
            raise Invalid(f"name {name!r} must have at most 63 lower-case letters, digits, '-' and '.'")
        if not _MAC.fullmatch(mac := spec.mac_address.lower()):
            raise Invalid(f"macAddress {spec.mac_address!r} is not six octets with colons between")
        if int(mac[:2], 16) & 1 or mac == "00:00:00:00:00:00":
            raise Invalid(f"macAddress {mac} is no single interface's")
        gateway = address("gateway", spec.gateway) if spec.gateway else None
        servers = [address("dnsServers", one) for one in spec.dns_servers]
        if len(servers) > _MOST_DNS_SERVERS:
            raise Invalid(f"dnsServers has more than {_MOST_DNS_SERVERS}")
        return cls(name, mac, address("ipAddress", spec.ip_address), gateway, servers)

    def check_fit(self, boot: BootOptions) -> None:
        if self.address not in boot.subnet:
            raise Invalid(f"ipAddress {self.address} is outside the subnet {boot.subnet}")
        if self.address in (boot.server, boot.subnet.network_address, boot.subnet.broadcast_address):
            raise Invalid(
                f"ipAddress {self.address} is the server's, or that of the subnet or its broadcasts"
            )


def addresses_of(node: IENode | Unreadable) -> tuple[str, str]:
    """The MAC and the IP address, as written. An invalid IENode still claims whichever of them it has."""
    if isinstance(node, Unreadable):
        return text_at(node.obj, "spec", "macAddress"), text_at(node.obj, "spec", "ipAddress")
    return node.spec.mac_address, node.spec.ip_address


def address(field: str, text: str) -> IPv4Address:
    try:
        return IPv4Address(text)
    except ValueError:
        raise Invalid(f"{field} {text!r} is not an IPv4 address") from None


def script_text(field: str, text: str) -> str:
    if found := _SCRIPT_SYNTAX.search(text):
        place = _PLACES.get(found[0], "")
        raise Invalid(f"{field} may not contain {found[0]!r}{place}, since iPXE would not pass it on")
    return text.strip()


def kernel_args(field: str, text: str) -> str:
    if text.count('"') % 2:
        raise Invalid(
            f"{field} leaves a quote open, so Linux would read the arguments after it as part of it"
        )
    return script_text(field, text.strip())


def activation_code(raw: bytes) -> str:
    """The checked code. It is a secret, so the error does not quote it."""
    if not _CODE.fullmatch(code := raw.strip()):
        raise Invalid(f"{CODE_KEY} must be 1 to 256 characters of A-Za-z0-9._~+/=-")
    return code.decode()


def code_in(secret_data: Mapping[str, str]) -> str:
    return activation_code(base64.b64decode(secret_data.get(CODE_KEY, "")))


def _subnet(text: str) -> IPv4Network:
    try:
        return IPv4Network(text if "/" in text else "", strict=False)
    except ValueError:
        raise Invalid(f"subnet {text!r} is not an IPv4 network, such as 192.0.2.0/24") from None


def _location(field: str, text: str) -> str:
    if not _LOCATION.fullmatch(script_text(field, text)):
        raise Invalid(f"{field} must be an http:// URL, or a path that starts with /, with no space or '#'")
    return text


def _file_name(field: str, text: str) -> str:
    if not _FILE_NAME.fullmatch(text):
        raise Invalid(f"{field} {text!r} must be a file's name, of letters, digits and -_./")
    return text


def _lease_time(text: str) -> str:
    found = _LEASE_TIME.fullmatch(text)
    if text != "infinite" and not (found and 120 <= int(found[1]) * _SECONDS[found[2]] < 2**31):
        raise Invalid(f"lease-time {text!r} must be 2m or more, such as 45m, 1h or infinite")
    return text
