"""The dnsmasq objects as lines of its files, as dnsmasq-controller writes them."""

import re
from collections.abc import Iterable

from ..decisions.inputs import Invalid
from ..dnsmasq import DhcpHosts, DhcpOptions, DnsmasqOptions, Host, Option

_LONGEST_LINE = 1000  # dnsmasq reads the rest of a longer one as a line of its own
_UNSAFE = re.compile(r"[^ -~]")


def of_settings(obj: DnsmasqOptions) -> list[str]:
    return _checked(f"{one.key}={','.join(one.values)}".removesuffix("=") for one in obj.spec.options)


def of_hosts(obj: DhcpHosts) -> list[str]:
    return _checked(map(_host, obj.spec.hosts))


def of_options(obj: DhcpOptions) -> list[str]:
    return _checked(map(_option, obj.spec.options))


def _host(host: Host) -> str:
    tags = [*(f"set:{tag}" for tag in host.set_tags), *(f"tag:{tag}" for tag in host.tags)]
    rest = [host.ip, host.hostname, host.lease_time, "ignore" if host.ignore else ""]
    return ",".join(filter(None, [*host.macs, host.client_id and f"id:{host.client_id}", *tags, *rest]))


def _option(option: Option) -> str:
    kinds = {"encap": option.encap, "vi-encap": option.vi_encap, "vendor": option.vendor}
    scope = [
        *(f"tag:{tag}" for tag in option.tags),
        *(f"{kind}:{text}" for kind, text in kinds.items() if text),
    ]
    return ",".join([*scope, option.key, *option.values])


def _checked(lines: Iterable[str]) -> list[str]:
    for number, line in enumerate(checked := list(lines), 1):
        if found := _UNSAFE.search(line):
            raise Invalid(f"entry {number} contains {found[0]!r}")
        if len(line) > _LONGEST_LINE:
            raise Invalid(f"entry {number} has more than {_LONGEST_LINE} characters")
    return checked
