"""Kubernetes' amounts of CPU and memory. The official parser is costly to import: see docs/performance.md."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

_SUFFIXES = {"n": 1e-9, "u": 1e-6, "m": 1e-3, "": 1.0}
_SUFFIXES |= {letter: 1000.0**power for power, letter in enumerate("kMGTPE", 1)}
_SUFFIXES |= {f"{letter}i": 1024.0**power for power, letter in enumerate("KMGTPE", 1)}
_QUANTITY = re.compile(
    r"\+?(?P<number>[0-9]+\.?[0-9]*|\.[0-9]+)((?P<power>[eE][-+]?[0-9]{1,2})|(?P<suffix>\w*))"
)


def amount(text: str) -> float | None:
    """In cores or bytes. None if it is malformed or negative."""
    found = _QUANTITY.fullmatch(text)
    if not found or (suffix := found["suffix"] or "") not in _SUFFIXES:
        return None
    return float(found["number"] + (found["power"] or "")) * _SUFFIXES[suffix]


@dataclass(frozen=True)
class Amount:
    """What a Pod requests or a host has: cores, bytes and a number of Pods."""

    cpu: float = 0
    memory: float = 0
    pods: float = 1

    @classmethod
    def of(cls, written: Mapping[str, str]) -> "Amount":
        return cls(*(amount(written.get(one, "0")) or 0 for one in ("cpu", "memory", "pods")))

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(self.cpu + other.cpu, self.memory + other.memory, self.pods + other.pods)

    def __sub__(self, other: "Amount") -> "Amount":
        return Amount(self.cpu - other.cpu, self.memory - other.memory, self.pods - other.pods)

    def times(self, need: "Amount") -> int:
        """How often `need` fits in."""
        pairs = (self.cpu, need.cpu), (self.memory, need.memory), (self.pods, need.pods)
        return max(0, int(min(free / wanted for free, wanted in pairs if wanted) + 1e-9))
