"""How much one Lua call may do. Redis serves nobody else meanwhile, not even a lease's renewal."""

from collections.abc import Sequence

# In commands, which `lua/lib/base.lua` counts. So many take Redis about 10 ms.
BUDGET = 5000
_BYTES_PER_COMMAND = 400  # as in `weighed` there
_COMMANDS_PER_ROW = 10

Row = Sequence[bytes | str]


def step_of(rows: Sequence[Row], start: int, budget: int) -> list[bytes | str]:
    """The values of as many rows, from `start` on, as are worth sending in one call, and of at least one."""
    values: list[bytes | str] = []
    size = 0
    for row in rows[start : start + max(1, budget // _COMMANDS_PER_ROW)]:
        size += sum(map(len, row))
        if values and size > budget * _BYTES_PER_COMMAND:
            break
        values += row
    return values
