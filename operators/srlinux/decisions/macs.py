"""The two bytes that tell a node's MAC addresses from those of its neighbours."""

import itertools
from collections.abc import Iterable

from ...apis.srlinux.kinds import DOMAIN, Srlinux
from ...kit.names import digest
from ...kit.unreadable import Unreadable

ANNOTATION = f"{DOMAIN}/base-mac"


def choose(node: Srlinux, namespace: Iterable[Srlinux | Unreadable]) -> str:
    """Two bytes that no neighbour has, or would try first, since others may be choosing at this moment."""
    taken = {
        other.metadata.annotations.get(ANNOTATION) or _candidate(other, 0)
        for other in namespace
        if other.metadata.name != node.metadata.name
    }
    candidates = (_candidate(node, attempt) for attempt in itertools.count())
    return next(one for one in candidates if one not in taken)


def _candidate(node: Srlinux | Unreadable, attempt: int) -> str:
    digits = digest(f"{node.metadata.name}/{attempt}", 4).upper()
    return f"{digits[:2]}:{digits[2:]}"
