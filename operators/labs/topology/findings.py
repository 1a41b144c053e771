"""What is wrong with a topology, or ignored in it. It is gathered, so that one attempt shows it all."""

import difflib
from collections.abc import Iterable, Sequence
from typing import NoReturn

from wireloom import TerminalError

_MOST = 100
_LONGEST = 300


class BadTopology(TerminalError):
    def __init__(self, errors: Sequence[str], warnings: Sequence[str] = ()) -> None:
        more = f"; and {len(errors) - 3} more" if len(errors) > 3 else ""
        super().__init__("; ".join(errors[:3]) + more)
        self.errors, self.warnings = list(errors), list(warnings)


class Findings:
    """The errors and warnings of one reading. Each is noted once, however many nodes inherit its key."""

    def __init__(self, *, is_running: bool = False) -> None:
        self.is_running = is_running
        self._first_users: dict[str, str] = {}
        self.errors: list[str] = []
        self.warnings: list[str] = []

    def refuse(self, key: str, cause: str) -> None:
        _note(self.errors, f"{key}: {cause}")

    def refuse_if_new(self, key: str, cause: str) -> None:
        """A lab that already runs gets a warning, since a refused one would no longer be repaired."""
        _note(self.warnings if self.is_running else self.errors, f"{key}: {cause}")

    def warn(self, key: str, cause: str) -> None:
        _note(self.warnings, f"{key}: {cause}")

    def recurs(self, subject: str, user: str) -> bool:
        """Whether another user has asked about `subject` before."""
        return self._first_users.setdefault(subject, user) != user

    def give_up(self) -> NoReturn:
        refused = {error.partition(": ")[0] for error in self.errors}
        raise BadTopology(
            self.errors, [one for one in self.warnings if one.partition(": ")[0] not in refused]
        )


def suggestion(name: str, known: Iterable[str]) -> str:
    """Empty unless `name` looks like a misspelling of one that is known."""
    similar = difflib.get_close_matches(name.lower().replace("_", "-"), known, 1, 0.8)
    return f"did you mean {similar[0]}?" if similar else ""


def _note(noted: list[str], line: str) -> None:
    line = line[:_LONGEST] if len(noted) < _MOST else f"there are more than these {_MOST}"
    if line not in noted:
        noted.append(line)
