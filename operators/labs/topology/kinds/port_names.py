"""From a port's name in a topology, such as ge-0/0/0, to the name of its interface in Linux."""

import re

from ..model import SRLINUX
from ..schema import NodeKind

_NUMBER = re.compile(r"\{([0-9]+)\}")
_SRLINUX_PORT = re.compile(r"e([0-9]+(?:-[0-9]+){1,2})|ethernet-([0-9]+(?:/[0-9]+){1,2})")


def interface_of(kind: NodeKind, written: str) -> str:
    """Raises ValueError if the kind has no such port."""
    if kind.name == SRLINUX:
        if not (port := _SRLINUX_PORT.fullmatch(written)):
            raise ValueError(f"{written} is no port of SR Linux, such as e1-1 or ethernet-1/1")
        return f"e{port[1] or port[2].replace('/', '-')}"
    for alias in kind.port_aliases:
        if numbers := _numbers(alias, written.replace(" ", "")):
            index = _position(kind, numbers) - _position(kind, _firsts(alias)) + 1
            if index < 1 or 0 < kind.ports_per_slot <= numbers[-1]:
                raise ValueError(f"{written} is no data port of {kind.name}: {_advice(kind)}")
            return f"eth{index}"
    if kind.interfaces and not any(_fits(pattern, written) for pattern in kind.interfaces):
        raise ValueError(f"{written} is no data port of {kind.name}: {_advice(kind)}")
    return written


def slot_and_port(kind: NodeKind, interface: str) -> tuple[int, int]:
    """Where an interface is, going by the number at the end of its name."""
    index = int(re.findall("[0-9]+", f"0-{interface}")[-1])
    return divmod(index, kind.ports_per_slot) if kind.ports_per_slot else (0, index)


def _fits(pattern: str, name: str) -> bool:
    numbers = _numbers(pattern, name)
    return bool(numbers) and all(one >= first for one, first in zip(numbers, _firsts(pattern), strict=True))


def _numbers(pattern: str, name: str) -> list[int]:
    """The numbers that `name` has in the pattern's places for them. Empty if it has another form."""
    form = "(0|[1-9][0-9]{0,3})".join(map(re.escape, _NUMBER.split(pattern)[::2]))
    return list(map(int, found.groups())) if (found := re.fullmatch(form, name)) else []


def _firsts(pattern: str) -> list[int]:
    return list(map(int, _NUMBER.findall(pattern)))


def _position(kind: NodeKind, numbers: list[int]) -> int:
    *_, slot, port = 0, *numbers
    return slot * kind.ports_per_slot + port


def _advice(kind: NodeKind) -> str:
    firsts = (_NUMBER.sub(r"\1", pattern) for pattern in (*kind.interfaces[:1], *kind.port_aliases[:1]))
    per_slot = f", and a slot has {kind.ports_per_slot}" if kind.ports_per_slot else ""
    return f"the first is {' or '.join(firsts)}{per_slot}"
