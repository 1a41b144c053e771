"""What a scheduler allows a batch. It is part of the ticket's name, which every release passes on."""

import uuid
from typing import NamedTuple

_REVISION = "rev-"


class Allowance(NamedTuple):
    """Written after the ticket's UUID, as in `UUID.16` or `UUID.1.reserve.isolated`."""

    threads: int = 0  # How many of its keys may run at once. With 0, the worker decides.
    reserve: bool = False  # It runs beyond the workers' slots and threads.
    isolated: bool = False  # It may have killed a process, and gets one to itself: see dispatch.lua.
    crowded: bool = False  # More clusters waited than there are slots, as after an edit that is fanned out.
    revision: str = ""  # While stages are set, only workers of this revision get it.

    @classmethod
    def of(cls, ticket: str) -> "Allowance":
        _, *words = ticket.split(".")
        threads = int(words[0]) if words and words[0].isdecimal() else 0
        revision = next((word.removeprefix(_REVISION) for word in words if word.startswith(_REVISION)), "")
        return cls(threads, "reserve" in words, "isolated" in words, "crowded" in words, revision)


def new_ticket(allowance: Allowance) -> str:
    threads, reserve, _, crowded, revision = allowance
    words = [
        uuid.uuid4(),
        threads,
        reserve and "reserve",
        crowded and "crowded",
        revision and _REVISION + revision,
    ]
    return ".".join(str(word) for word in words if word)
