"""The loads, by the names that choose them."""

from collections.abc import Sequence

from . import calls, capacity, cost
from .load import Load

_SECTIONS = {
    name: [one for one in vars(module).values() if isinstance(one, Load)]
    for name, module in {"calls": calls, "capacity": capacity, "cost": cost}.items()
}
LOADS = {load.name: load for section in _SECTIONS.values() for load in section}
GROUPS = {
    "loads": list(LOADS.values()),
    **{f"loads/{name}": section for name, section in _SECTIONS.items()},
    **{f"loads/{name}": [load] for name, load in LOADS.items()},
}


def chosen(names: Sequence[str], multiples: Sequence[int]) -> list[tuple[Load, int]]:
    """Each load that the names choose, with each multiple of its size that it can be run at."""
    wanted = {load.name for name in names for load in GROUPS.get(name, ())}
    return [
        (load, times)
        for name, load in LOADS.items()
        for times in multiples
        if name in wanted and (times == 1 or not load.no_tenfold)
    ]
