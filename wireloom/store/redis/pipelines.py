"""Several reads in one round trip."""

from typing import Any

import redis

from .preflight import is_full


def read_together(batch: Any) -> list[Any]:
    """Execute a pipeline of reads. A full Redis refuses every transaction, so there they go one by one."""
    commands = list(batch.command_stack)
    try:
        return list(batch.execute())
    except redis.ResponseError as error:
        if not is_full(error):
            raise
    batch.command_stack, batch.transaction = commands, False
    return list(batch.execute())
