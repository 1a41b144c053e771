"""Testing a status condition, and showing one in `kubectl get`."""

from typing import Literal

from wireloom import Column, Condition, Resource

from .unreadable import Unreadable, entries_at, text_at

_STATUSES = {"True": True, "False": False}


def status_of(obj: Resource | Unreadable, condition: str) -> bool | None:
    """The condition's status. None if it is Unknown or absent, or is the part that cannot be read."""
    if not isinstance(obj, Unreadable):
        return Condition.of(obj, condition).status
    entries = (
        one for one in entries_at(obj.obj, "status", "conditions") if text_at(one, "type") == condition
    )
    return _STATUSES.get(text_at(next(entries, None), "status"))


def is_true(obj: Resource | Unreadable, condition: str) -> bool:
    """False for a condition that is False, Unknown or absent."""
    return status_of(obj, condition) is True


def condition_column(
    condition: str, part: Literal["status", "reason", "message"] = "status", *, name: str = ""
) -> Column:
    """A printer column, by default named after the condition. A message is long, so only `-o wide` has it."""
    path = f'.status.conditions[?(@.type=="{condition}")].{part}'
    return Column(name or condition, path, type="string", wide=part == "message")
