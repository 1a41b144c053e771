"""Which cluster each new node goes to.

Nodes are taken outwards along their links, and each joins most of its neighbours for as long as there is
room. A lab is so split only when it does not fit, and then into connected parts.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence

from ..topology.model import Topology
from .capacity import Capacity


class Unplaceable(Exception):
    pass


def place(
    topology: Topology,
    settled: Mapping[str, str],
    allowed: Mapping[str, Sequence[str]],
    capacity_of: Callable[[str], Capacity],
) -> dict[str, str]:
    """The cluster of each node in `settled` or `allowed`. What new nodes need is taken from the capacity."""
    neighbours: dict[str, list[str]] = defaultdict(list)
    for near, far in (link.ends for link in topology.links):
        neighbours[near.node].append(far.node)
        neighbours[far.node].append(near.node)
    placed = dict(settled)
    used = set(placed.values())

    def put(name: str) -> None:
        need = topology.nodes[name].needs
        near = Counter(placed[other] for other in neighbours[name] if other in placed)
        roomy = [cluster for cluster in allowed[name] if capacity_of(cluster).count_fitting(need)]
        if not roomy:
            wanted = f"{need.cpu:g} CPU and {need.memory / (1 << 20):,.0f} MiB"
            raise Unplaceable(
                f"{name} needs {wanted}, which no host has free in {', '.join(allowed[name][:10])}"
            )
        placed[name] = cluster = max(
            roomy, key=lambda one: (near[one], one in used, capacity_of(one).count_fitting(need))
        )
        used.add(cluster)
        capacity_of(cluster).take(need)

    # Nodes with one cluster go first, so that the others leave them room and can join them.
    for name in allowed:
        if len(allowed[name]) == 1:
            put(name)
    for name in _outwards([*placed], [*allowed], neighbours):
        if name in allowed and name not in placed:
            put(name)
    return placed


def _outwards(first: list[str], rest: list[str], neighbours: Mapping[str, list[str]]) -> Iterator[str]:
    seen: set[str] = set()
    for seeds in first, *([name] for name in rest):
        waiting = deque(seeds)
        while waiting:
            if (name := waiting.popleft()) not in seen:
                seen.add(name)
                yield name
                waiting.extend(neighbours[name])
