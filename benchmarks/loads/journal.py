"""How a controller tells the benchmark what it did, at no cost to Redis or an API server."""

import time
from pathlib import Path
from typing import NamedTuple

from wireloom import Key


class Entry(NamedTuple):
    at: float
    key: str
    value: float


def note(event: str, key: Key, value: float = 0) -> None:
    """Appends to a file in the working directory, which all roles share."""
    with open(f"{event}.journal", "a") as file:
        file.write(f"{time.time()} {key!s} {value}\n")


class Journal:
    """Reads what the roles in a folder have noted."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._read: dict[str, tuple[int, list[Entry]]] = {}

    def entries(self, event: str) -> list[Entry]:
        """Only new lines are parsed, since polling a large journal would take a core from the roles."""
        offset, entries = self._read.get(event, (0, []))
        with (self._folder / f"{event}.journal").open("a+") as file:
            file.seek(offset)
            whole = (text := file.read())[: text.rfind("\n") + 1]
        entries += (
            Entry(float(at), key, float(value)) for at, key, value in map(str.split, whole.splitlines())
        )
        self._read[event] = offset + len(whole), entries
        return entries

    def count(self, event: str) -> int:
        return len(self.entries(event))

    def keys(self, event: str) -> int:
        """How many different keys have noted the event."""
        return len({entry.key for entry in self.entries(event)})
