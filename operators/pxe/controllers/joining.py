"""Whether a machine has become a Node.

DHCP tells `m1.example.com` that it is `m1`, and DNS may tell `m1` that it is `m1.example.com`, so a Node may
have any domain, or none. Other machines can share the short form, and the address tells them apart.
"""

from wireloom import Context
from wireloom.model.objects import Object

from ...kit.unreadable import entries_at, list_all, text_at
from ..decisions.booting import host_name
from ..indexes import Indexes
from ..resources import NODE, IENode, Site


def has_joined(site: Site, indexes: Indexes, ctx: Context, machine: str) -> bool:
    for node in ctx.list(NODE, index=(indexes.by_host_name, host_name(machine))):
        holders = _holders(site, indexes, ctx, node)
        # The machine's own name is proof enough, since a Node may report another interface's address.
        has_its_name = node["metadata"]["name"] == machine
        if holders == {machine} or (has_its_name and (machine in holders or not holders)):
            return True
    return False


def _holders(site: Site, indexes: Indexes, ctx: Context, node: Object) -> set[str]:
    """The machines with the Node's host name and one of its addresses. Reservations outrank IENodes."""
    name = node["metadata"]["name"]
    reported = filter(None, (text_at(one, "address") for one in entries_at(node, "status", "addresses")))
    reserving, asking = set[str](), set[str]()
    for address in reported:
        if ctx.has(site.hosts):
            reservations = list_all(ctx, site.hosts, index=(indexes.reserved, address))
            reserving |= {one.metadata.name for one in reservations}
        asking |= {one.metadata.name for one in list_all(ctx, IENode, index=(indexes.asked_for, address))}
    return _forms_of(name, reserving) or _forms_of(name, asking)


def _forms_of(name: str, machines: set[str]) -> set[str]:
    return {one for one in machines if host_name(one) == host_name(name)}
