"""From the text of a topology file to its nodes and links."""

import re
from collections.abc import Callable
from contextlib import suppress

from ..resources import Lab
from . import documents, other_keys, restrictions, schema, variables
from .findings import BadTopology, Findings
from .layers import Layers
from .links import read_links
from .model import Node, Topology
from .nodes import NodeReader, pod_names
from .sources import LARGEST, TOO_LARGE, EmbeddedSources, Sources

MOST_NODES, MOST_LINKS = 500, 1_500
HEAVIEST = 16 << 20  # bytes over all nodes, since each has its own copy of what it inherits

_TEMPLATE = re.compile(r"^[^#\n]*?\{\{", re.MULTILINE)


def read_lab(lab: Lab) -> Topology:
    """The Lab's topology, under the Lab's name and not the one in its text."""
    spec = lab.spec
    if len(spec.topology) + sum(file.size for file in spec.files) > LARGEST:
        raise BadTopology([TOO_LARGE])
    text, sources, name = spec.topology, EmbeddedSources(spec.files, spec.variables), lab.metadata.name
    if not lab.is_running:
        return read(text, sources, name=name)
    with suppress(BadTopology):
        topology = read(text, sources, name=name, is_running=True)
        if (len(topology.nodes), len(topology.links)) == (len(lab.status.nodes), len(lab.status.links)):
            return topology
    # A Lab that was stored in format 1 may have YAML in its variables, and must not lose those nodes.
    return read(text, sources, name=name, is_running=True, insert=str)


def read(
    text: str,
    sources: Sources,
    *,
    name: str = "",
    is_running: bool = False,
    insert: Callable[[str], str] = variables.marker,
) -> Topology:
    """A `name` replaces the text's own. Raises BadTopology."""
    findings = Findings(is_running=is_running)
    if template := _TEMPLATE.search(text):
        line = text.count("\n", 0, template.start()) + 1
        raise BadTopology([f"line {line}: {{{{ templates }}}} are not supported: give the rendered file"])
    document = schema.validated(documents.load(variables.expand(text, sources, insert=insert)), findings)
    other_keys.check(document, findings)
    for key, cause in restrictions.of_management_network((document.model_extra or {}).get("mgmt")):
        findings.refuse_if_new(key, cause)
    body, name = document.topology, name or document.name
    if not name:
        findings.refuse("name", "is missing")
    for key, count, most in ("nodes", len(body.nodes), MOST_NODES), ("links", len(body.links), MOST_LINKS):
        if count > most:
            findings.refuse(f"topology.{key}", f"there are {count:,}, and a lab may have {most:,}")
            findings.give_up()

    nodes, weight = {}, 0
    for node, pod in pod_names(body.nodes).items():
        if not 0 < len(node) <= 100 or ":" in node or not node.isprintable():
            findings.refuse("topology.nodes", f"{node!r} is no name: use 1 to 100 characters, and no colon")
        layers = Layers(body, node)
        _check_group(layers, body, findings)
        nodes[node] = NodeReader(name, node, layers, sources, findings).read(pod)
        if (weight := weight + _weight(nodes[node])) > HEAVIEST:
            findings.refuse("topology.nodes", f"their settings and files come to over {HEAVIEST >> 20} MiB")
            findings.give_up()
    links = read_links(body.links, nodes, findings)
    if findings.errors:
        findings.give_up()
    return Topology(name, nodes, links, findings.warnings)


def _check_group(layers: Layers, body: schema.Body, findings: Findings) -> None:
    """In a file with no groups, a node's group is only a hint for graphs."""
    if body.groups and layers.group and layers.group not in body.groups:
        key, cause = f"{layers.key}.group", f"there is no group {layers.group} to inherit from"
        if advice := restrictions.misspelt_group(layers.group, body):
            findings.refuse_if_new(key, f"{cause}: {advice}")
        else:
            findings.warn(key, cause)


def _weight(node: Node) -> int:
    files = sum(len(name) + file.size for bind in node.binds for name, file in bind.files.items())
    return len(node.settings.model_dump_json()) + len(node.startup_config) + files
