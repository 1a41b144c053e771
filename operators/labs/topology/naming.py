"""A lab's name, and those by which its nodes reach each other. Each of the latter is a Service."""

import re
import unicodedata
from collections.abc import Iterator, Mapping

from ...kit.names import fitted
from .findings import Findings
from .model import Node

# The Services that publish a node's ports have these prefixes, so no node's name may.
PUBLIC_PORTS, LOCAL_PORTS = "ports--", "local--"

_SERVICE_NAME = re.compile(f"(?!{PUBLIC_PORTS}|{LOCAL_PORTS})[a-z]([-a-z0-9]{{0,61}}[a-z0-9])?")
_DEFAULT_NETWORK = re.compile(r"\b172\.20\.20\.[0-9]+\b|\b3fff:172:20:20:[0-9a-f:]+")


def lab_name(written: str) -> str:
    """The name of the Lab for a topology of this name."""
    return fitted(unicodedata.normalize("NFC", written), dots=True)


def owners(nodes: Mapping[str, Node]) -> dict[str, Node]:
    """The node that each name resolves to."""
    found: dict[str, Node] = {}
    for name, node in _claims(nodes):
        if _SERVICE_NAME.fullmatch(name.lower()):
            found.setdefault(name.lower(), node)
    return found


def check(nodes: Mapping[str, Node], findings: Findings) -> None:
    """Warns of each way to reach another node that works under containerlab and not here."""
    if len(nodes) == 1:
        return
    resolved = owners(nodes)
    if lost := sorted({name for name, node in _claims(nodes) if resolved.get(name.lower()) is not node}):
        rule = "a name must be one node's, begin with a letter, and have up to 63 letters, digits and -"
        more = f" and {len(lost) - 3} more" * (len(lost) > 3)
        findings.warn("topology.nodes", f"{', '.join(lost[:3])}{more} will not resolve: {rule}")
    long_names = [node.long_name for node in nodes.values() if node.long_name != node.name]
    for node in nodes.values():
        key, settings = f"topology.nodes.{node.name}", node.settings
        if settings.dns and settings.dns.servers and not node.is_srlinux:
            findings.warn(f"{key}.dns", "its servers replace the cluster's, so it resolves no node's name")
        if node.startup_config and any(name in node.startup_config for name in long_names):
            findings.warn(key, "its config names a node, and SR Linux does not use the cluster's DNS")
        texts = [*settings.env.values(), *settings.cmd, *(word for line in settings.exec for word in line)]
        if _DEFAULT_NETWORK.search(" ".join([*texts, node.startup_config])):
            findings.warn(key, "names an address of containerlab's management network, which is not here")


def _claims(nodes: Mapping[str, Node]) -> Iterator[tuple[str, Node]]:
    """Each name with a node that wants it. Nodes' own names come first, so that no alias takes one."""
    named = [node for _, node in sorted(nodes.items()) if not node.kind.passive]
    yield from ((node.name, node) for node in named)
    for node in named:
        hostname = [node.settings.hostname] if node.settings.hostname not in ("", node.pod) else []
        yield from ((name, node) for name in (node.long_name, *hostname, *node.settings.aliases))
