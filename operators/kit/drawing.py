"""Wires as SVG: nodes on a circle, coloured by cluster. A Link that is not wired is dashed and red."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement, tostring

from wireloom.model.text import printable

_COLOURS = ("#cfe3f7", "#d5efd0", "#fbe3c2", "#e5d7f5", "#f9d5dc", "#cdeeee")
_SPACING, _MARGIN, _BOW = 190, 110, 44
_BOX_WIDTH, _BOX_HEIGHT = 150, 44


@dataclass(frozen=True)
class Side:
    """One end of a wire. The fields of Side and Wire are those of `wireloom wiring list -o json`."""

    topology: str
    node: str
    interface: str
    cluster: str = ""
    host: str = ""
    device: str = ""
    tunnel: str = ""


@dataclass(frozen=True)
class Wire:
    namespace: str
    name: str
    vni: int | None
    wired: bool
    message: str
    ends: list[Side]


def draw(wires: Sequence[Wire], *, lone: Sequence[Side] = ()) -> str:
    """An SVG document. The nodes of `lone` are drawn even if they have no wire."""
    sides = [*lone, *(side for wire in wires for side in wire.ends)]
    by_cluster = sorted(sides, key=lambda one: (one.cluster, _node(one)))
    nodes = {_node(side): side for side in by_cluster}
    radius = max(_SPACING, _SPACING * len(nodes) / math.tau)
    middle = radius + _MARGIN
    turn = complex(math.cos(angle := math.tau / max(1, len(nodes))), math.sin(angle))
    points = {node: complex(middle, middle) - radius * turn**number for number, node in enumerate(nodes)}

    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {2 * middle:.0f} {2 * middle:.0f}")
    svg.attrib |= {"font-family": "sans-serif", "font-size": "12", "text-anchor": "middle"}
    SubElement(svg, "rect", width="100%", height="100%", fill="white")
    drawn: Counter[tuple[str, ...]] = Counter()
    for wire in wires:
        near, far = sorted(wire.ends, key=_node)
        drawn[pair := (_node(near), _node(far))] += 1
        _draw_wire(svg, wire, (near, far), (points[pair[0]], points[pair[1]]), drawn[pair])
    clusters = sorted({side.cluster for side in nodes.values()})
    for node, side in nodes.items():
        _draw_node(svg, side, points[node], _COLOURS[clusters.index(side.cluster) % len(_COLOURS)])
    return tostring(svg, encoding="unicode")


def _draw_wire(
    svg: Element, wire: Wire, sides: tuple[Side, Side], ends: tuple[complex, complex], nth: int
) -> None:
    """Further wires between the same two nodes bow out to either side."""
    start, end = ends
    if start == end:
        controls = start + nth * _BOW * (-2 - 3j), end + nth * _BOW * (2 - 3j)
    else:
        bow = (end - start) / abs(end - start) * 1j * _BOW * (nth // 2) * (-1) ** nth
        controls = start + (end - start) / 3 + bow, end - (end - start) / 3 + bow
    curve = (start, *controls, end)
    first, *rest = (f"{point.real:.0f},{point.imag:.0f}" for point in curve)
    style = {"stroke": "#345"} if wire.wired else {"stroke": "#c22", "stroke-dasharray": "6 4"}
    path = SubElement(svg, "path", {"d": f"M{first} C{' '.join(rest)}", "fill": "none"} | style)
    title = f"{wire.namespace}/{wire.name}: {wire.message}".removeprefix("/: ")
    SubElement(path, "title").text = printable(title)
    for side, share in zip(sides, (0.3, 0.7), strict=True):
        at = sum(
            (math.comb(3, n) * share**n * (1 - share) ** (3 - n) * one for n, one in enumerate(curve)), 0j
        )
        _write(svg, side.interface, at - 4j)


def _draw_node(svg: Element, side: Side, at: complex, colour: str) -> None:
    corner = at - complex(_BOX_WIDTH, _BOX_HEIGHT) / 2
    box = {"fill": colour, "stroke": "#345", "width": str(_BOX_WIDTH), "height": str(_BOX_HEIGHT), "rx": "6"}
    SubElement(svg, "rect", {"x": f"{corner.real:.0f}", "y": f"{corner.imag:.0f}"} | box)
    _write(svg, _node(side), at - 3j).set("font-weight", "bold")
    _write(svg, "/".join(filter(None, (side.cluster, side.host))), at + 13j)


def _write(svg: Element, text: str, at: complex) -> Element:
    element = SubElement(svg, "text", x=f"{at.real:.0f}", y=f"{at.imag:.0f}")
    element.text = printable(text)  # XML cannot hold control characters
    return element


def _node(side: Side) -> str:
    return f"{side.topology}/{side.node}".removeprefix("/")
