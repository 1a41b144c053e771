"""From the text of a topology file to its nodes and links."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress

from ..resources import Lab
from . import documents, naming, other_keys, restrictions, schema, variables
from .findings import BadTopology, Findings
from .kinds import catalog
from .layers import Layers
from .links import DUMMY_NODE, end_dummies, read_links
from .model import Link, Node, Topology
from .nodes import Identity, NodeReader, pod_names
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
    kinds = catalog.with_own(document.x_wireloom_kinds, findings)
    other_keys.check(document, kinds, findings)
    for key, cause in restrictions.of_management_network((document.model_extra or {}).get("mgmt")):
        findings.refuse_if_new(key, cause)
    body = document.topology
    if not name or name == naming.lab_name(document.name):  # Long names and paths have it as it is written.
        name = document.name
    if not name:
        findings.refuse("name", "is missing")
    elif re.search("__git(Branch|Hash)__", name):
        findings.warn("name", "its Git variables stay as they are written: give the lab's name with --name")
    end_dummies(body)
    for key, count, most in ("nodes", len(body.nodes), MOST_NODES), ("links", len(body.links), MOST_LINKS):
        if count > most:
            findings.refuse(f"topology.{key}", f"there are {count:,}, and a lab may have {most:,}")
            findings.give_up()

    layers = {node: _layers_of(node, body, kinds, findings) for node in body.nodes}
    links = read_links(body.links, {node: one.kind for node, one in layers.items()}, findings)
    nodes, weight = {}, 0
    for identity in _identities(name, document.prefix, body, links):
        its = layers[identity.name]
        if not its.kind:
            continue
        nodes[identity.name] = node = NodeReader(identity, its.kind, its, sources, findings).read()
        if (weight := weight + _weight(node)) > HEAVIEST:
            findings.refuse("topology.nodes", f"their settings and files come to over {HEAVIEST >> 20} MiB")
            findings.give_up()
    if findings.errors:
        findings.give_up()
    naming.check(nodes, findings)
    return Topology(name, nodes, links, findings.warnings)


def _layers_of(node: str, body: schema.Body, kinds: catalog.Catalog, findings: Findings) -> Layers:
    if not 0 < len(node) <= 100 or ":" in node or not node.isprintable():
        findings.refuse("topology.nodes", f"{node!r} is no name: use 1 to 100 characters, and no colon")
    layers = Layers(body, node, kinds)
    if not layers.kind:
        findings.refuse(layers.key_of("kind"), catalog.why_not(layers.written_kind, kinds))
    _check_group(layers, body, findings)
    return layers


def _identities(lab: str, prefix: str, body: schema.Body, links: list[Link]) -> Iterator[Identity]:
    interfaces = defaultdict(list)
    for end in (end for link in links for end in link.ends):
        interfaces[end.node].append(end.interface)
    start = {"": "", "__lab-name": f"{lab}-"}.get(prefix, f"{prefix}-{lab}-")
    indexes = {
        node: index for index, node in enumerate([*sorted(body.nodes.keys() - {DUMMY_NODE}), DUMMY_NODE])
    }
    for node, pod in pod_names(body.nodes).items():
        yield Identity(lab, node, pod, start + node, indexes[node], interfaces[node])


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
    return len(node.settings.model_dump_json()) + len(node.kind.prepare) + len(node.startup_config) + files
