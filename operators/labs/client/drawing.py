"""A lab, in the form in which the wiring operator draws wires."""

from ...kit import drawing
from ...kit.drawing import Side, Wire
from ..resources import Lab
from ..topology.model import Topology


def of_topology(topology: Topology) -> str:
    def side(node: str, interface: str = "") -> Side:
        return Side("", node, interface, topology.nodes[node].settings.kind, "", "", "")

    wires = [
        Wire(
            "",
            "",
            None,
            True,
            " to ".join(map(str, link.ends)),
            [side(end.node, end.interface) for end in link.ends],
        )
        for link in topology.links
    ]
    return drawing.draw(wires, lone=list(map(side, topology.nodes)))


def of_lab(lab: Lab) -> str:
    nodes = {node.name: node for node in lab.status.nodes}

    def side(end: str) -> Side:
        name, _, interface = end.partition(":")
        return Side("", name, interface, nodes[name].cluster or "", nodes[name].host or "", "", "")

    wires = [
        Wire(
            lab.metadata.namespace,
            link.name,
            None,
            link.wired,
            link.message or "wired",
            list(map(side, link.endpoints)),
        )
        for link in lab.status.links
    ]
    return drawing.draw(wires, lone=list(map(side, nodes)))
