"""What the operators' admission handlers have in common.

A handler only says early what a controller would say later. It refuses nothing that may yet come to work,
as when something that the object refers to is applied after it.
"""

from collections.abc import Callable
from typing import Any, Literal, TypedDict, TypeVar

from wireloom import AdmissionRequest, Denied, Resource

T = TypeVar("T")


class _Options(TypedDict):
    optional: bool
    failure_policy: Literal["Ignore"]


# The controllers check again, so a webhook that is absent or dead must stop no write.
BEST_EFFORT: _Options = {"optional": True, "failure_policy": "Ignore"}


def refuse_new_fault(request: AdmissionRequest[T], fault_in: Callable[[T], str]) -> None:
    """An object that is stored with a fault can still be labelled, finalized and otherwise edited."""
    fault = fault_in(request.object)
    if fault and not (request.old is not None and fault_in(request.old) == fault):
        raise Denied(fault)


def report_conflict(request: AdmissionRequest[Any], conflict: str) -> None:
    """Refuses a new object. An edit or a dry run only gets a warning, since the next write may settle it.

    Each half of a swap conflicts with the other. And a tool that tries all its objects in a dry run before it
    applies any would never get to the edit that ends the conflict.
    """
    if request.operation == "CREATE" and not request.dry_run:
        raise Denied(conflict)
    request.warn(conflict)


def is_controlled(obj: Resource) -> bool:
    """Whether a controller has made it. That one can pass a status on, and could only retry a refusal."""
    return any(owner.get("controller") for owner in obj.metadata.owner_references)
