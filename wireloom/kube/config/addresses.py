"""Addresses as --allow-exec rules name them. A spelling that might lead to another server never matches."""

import re
from contextlib import suppress
from ipaddress import IPv6Address
from typing import NamedTuple

# This is stricter than urlsplit, which finds a host in texts that other parsers read differently.
_URL = re.compile(
    r"(?P<scheme>https?)://(?P<host>\[[0-9a-f:.]+\]|[-\w.*]+)(:(?P<port>\d{0,5}))?(?P<path>/[^?#*\s]*)?",
    re.ASCII | re.IGNORECASE,
)
_LABEL = r"[-\w]{1,63}"
_NAME = re.compile(rf"({_LABEL}\.)*{_LABEL}\.?", re.ASCII)
# As in a certificate, a wildcard lies under a domain that somebody owns. An IP address has none.
_WILD_NAME = re.compile(rf"((\*|{_LABEL})\.)+{_LABEL}\.[a-z][-\w]*\.?", re.ASCII)
_PORTS = {"http": 80, "https": 443}


class Address(NamedTuple):
    scheme: str
    host: str
    port: int
    path: str

    def covers(self, other: "Address | None") -> bool:
        """Paths must be equal, since one below a server's own can lead through its proxy to any Service."""
        return (
            other is not None
            and (self.scheme, self.port, self.path) == (other.scheme, other.port, other.path)
            and host_covers(self.host, other.host)
        )


def address(url: str) -> Address | None:
    """None unless `url` is an HTTP or HTTPS address with no login, query or fragment."""
    if not (found := _URL.fullmatch(url)) or not (name := host(found["host"])):
        return None
    scheme = found["scheme"].lower()
    port = int(found["port"] or _PORTS[scheme])
    return Address(scheme, name, port, (found["path"] or "").rstrip("/")) if 0 < port < 65536 else None


def host(text: str) -> str:
    """Its usual spelling, or empty if it is no host. A final dot stays, since it turns off search domains."""
    with suppress(ValueError):
        return str(IPv6Address(text.removeprefix("[").removesuffix("]")))
    name = text.lower()
    return name if text.isascii() and (_NAME.fullmatch(name) or _WILD_NAME.fullmatch(name)) else ""


def host_covers(pattern: str, name: str) -> bool:
    """Both are as `host` spells them. A `*` stands for one whole label."""
    return bool(re.fullmatch(re.escape(pattern).replace(r"\*", _LABEL), name, re.ASCII))
