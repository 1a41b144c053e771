"""Finding machines and reservations by MAC or IP address, and Nodes by host name.

The indexes read plain objects, so an invalid one matches only its own addresses.
"""

from typing import NamedTuple, Self

from wireloom import App, Index, Kind
from wireloom.model.objects import Object

from ..kit.unreadable import entries_at, text_at
from . import dnsmasq
from .decisions.booting import host_name
from .resources import GROUP, NODE, Site


class Indexes(NamedTuple):
    asked_for: Index[Object]
    reserved: Index[Object]
    by_host_name: Index[Object]

    @classmethod
    def of(cls, app: App, site: Site) -> Self:
        nodes = Kind(f"{GROUP}/v1", "IENode")
        hosts = Kind(dnsmasq.API_VERSION, "DhcpHosts", plural="dhcphosts", namespaces=[site.namespace])
        return cls(app.index(nodes)(_asked_for), app.index(hosts)(_reserved), app.index(NODE)(_host_name))


def _asked_for(node: Object) -> list[str]:
    return [text_at(node, "spec", field).lower() for field in ("macAddress", "ipAddress")]


def _reserved(reservation: Object) -> list[str]:
    host = next(iter(entries_at(reservation, "spec", "hosts")), None)  # Each of ours has one host.
    return [text_at(host, "macs", 0), text_at(host, "ip")]


def _host_name(node: Object) -> str:
    return host_name(node["metadata"]["name"])
