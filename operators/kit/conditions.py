"""Testing a status condition, and showing one in `kubectl get`."""

from typing import Literal

from wireloom import Column, Condition, Resource


def holds(obj: Resource, condition: str) -> bool:
    """Whether it is True, and not False, Unknown or absent."""
    return Condition.of(obj, condition).status is True


def condition_column(
    condition: str, part: Literal["status", "reason", "message"] = "status", *, name: str = ""
) -> Column:
    """It is named after the condition unless told otherwise. A message is long, so only `-o wide` has it."""
    path = f'.status.conditions[?(@.type=="{condition}")].{part}'
    return Column(name or condition, path, type="string", wide=part == "message")
