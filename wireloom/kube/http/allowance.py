"""The memory that a process's blocking calls share for replies that have yet to end."""

import os
from typing import Self

from ..limits import OverLimit, in_units

SHARED_ALLOWANCE = 256 << 20

_NEGLIGIBLE = 1 << 16
_held: dict["Allowance", int] = {}  # It needs no lock, since each use is one atomic step.
os.register_at_fork(after_in_child=_held.clear)


class Allowance:
    """One call's part of the shared memory, until its `with` block ends or it holds nothing.

    A limit on each reply is not enough, as every thread may be sent an endless one at the same time.
    """

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.hold(0)

    def hold(self, size: int) -> None:
        """Note what the call now holds. When memory runs out, those that hold the most are refused."""
        if size <= _NEGLIGIBLE:
            _held.pop(self, None)
            return
        _held[self] = size
        sizes = list(_held.values())
        if sum(sizes) > SHARED_ALLOWANCE and size * len(sizes) >= sum(sizes):
            del _held[self]
            limit = in_units(SHARED_ALLOWANCE)
            raise OverLimit(
                f"more than fits in {limit}, which is the limit for a process's unfinished replies"
            )


def is_plentiful() -> bool:
    return sum(list(_held.values())) < SHARED_ALLOWANCE // 8
