"""Drawing a topology file, or a running lab, as SVG."""

from ...kit import drawing
from ...kit.drawing import Side, Wire
from ..resources import Lab, LinkStatus
from ..topology.model import Link, Topology


def of_topology(topology: Topology) -> str:
    def side(node: str, interface: str = "") -> Side:
        return Side("", node, interface, cluster=topology.nodes[node].settings.kind)  # Colours go by kind.

    def wire(link: Link) -> Wire:
        ends = [side(end.node, end.interface) for end in link.ends]
        return Wire("", "", vni=None, wired=True, message=" to ".join(map(str, link.ends)), ends=ends)

    return drawing.draw(list(map(wire, topology.links)), lone=list(map(side, topology.nodes)))


def of_lab(lab: Lab) -> str:
    nodes = {node.name: node for node in lab.status.nodes}

    def side(end: str) -> Side:
        name, _, interface = end.partition(":")
        return Side("", name, interface, nodes[name].cluster or "", nodes[name].host or "")

    def wire(link: LinkStatus) -> Wire:
        ends = list(map(side, link.endpoints))
        return Wire(lab.metadata.namespace, link.name, None, link.wired, link.message or "wired", ends)

    return drawing.draw(list(map(wire, lab.status.links)), lone=list(map(side, nodes)))
