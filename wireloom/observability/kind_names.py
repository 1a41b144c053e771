"""Finding a cached kind by any name that kubectl would take for it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ..model.errors import WireloomError
from ..store.cache.caches import CacheState


class GroupKind(NamedTuple):
    group: str
    kind: str

    def __str__(self) -> str:
        return f"{self.kind}.{self.group}" if self.group else self.kind

    @classmethod
    def of(cls, state: CacheState) -> "GroupKind":
        *group, _version, kind = state.kind.split("/")
        return cls("".join(group), kind)


def resolve(typed: str, states: Iterable[CacheState]) -> GroupKind:
    """`typed` is a kind, a plural or a short name, with or without `.GROUP` or `.VERSION.GROUP`."""
    spellings: dict[GroupKind, set[str]] = defaultdict(set)
    for state in {(state.kind, state.names): state for state in states}.values():
        spellings[GroupKind.of(state)] |= _spellings(state)
    matches = sorted(kind for kind, names in spellings.items() if typed.lower() in names)
    if not matches:
        cached = ", ".join(sorted(map(str, spellings)))
        fix = f"choose from {cached}, or declare it in a controller" if cached else "is a watcher running?"
        raise WireloomError(f"no kind named {typed!r} is cached: {fix}")
    if len(matches) > 1 and matches[0].group:  # as in kubectl, the core group wins
        raise WireloomError(f"{typed!r} names several kinds: write {' or '.join(map(str, matches))}")
    return matches[0]


def _spellings(state: CacheState) -> set[str]:
    group, kind = GroupKind.of(state)
    version, singular = state.kind.split("/")[-2], kind.lower()
    endings = ("", f".{group}", f".{version}.{group}".rstrip("."))
    return {name + ending for name in (singular, *(state.names or [_plural(singular)])) for ending in endings}


def _plural(singular: str) -> str:
    """A guess, for a kind that no cluster has named yet."""
    if singular.endswith("y") and not singular.endswith(("ay", "ey", "oy")):
        return f"{singular[:-1]}ies"
    return f"{singular}es" if singular.endswith(("s", "x", "ch", "sh")) else f"{singular}s"
