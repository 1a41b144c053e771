"""Failing a patch of which the server has stored only a part."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any, TypeAlias

from ..model.errors import FieldsDropped
from ..model.kinds import kind_of
from ..model.objects import Object, Patch, name_of
from ..model.patching.patches import changes_nothing
from .backend import ClusterBackend

Loss: TypeAlias = bool | Collection[str]  # whether any field may be dropped, or the paths of those that may

_INDEX = re.compile(r"\[\d+\]")
_FILLED_IN = ("reason", "message", "lastTransitionTime", "observedGeneration")
_MOST_NAMED = 10


def filled_in(conditions: Iterable[Object]) -> set[str]:
    """The fields of conditions that only `patch_status` has set. Their loss is none of the author's."""
    given = {name for condition in conditions for name, value in condition.items() if value}
    return {f"status.conditions[].{name}" for name in _FILLED_IN if name not in given}


def check(
    backend: ClusterBackend, stored: Object, patch: Patch, dropped: set[str], *, allowed: Collection[str]
) -> None:
    """`dropped` has the paths that the server has warned of."""
    if not dropped:
        return
    lost = {_INDEX.sub("[]", path) for path in dropped - set(_nulls_in(patch, ""))}
    if fields := sorted(lost - set(allowed)):
        names = ", ".join(fields[:_MOST_NAMED]) + (" and more" if len(fields) > _MOST_NAMED else "")
        advice = "mend the spelling, apply a CRD that has what is missing, or pass allow_loss=True"
        raise _error(backend, stored, fields, f"without {names}, which its schema lacks: {advice}")


def check_status(backend: ClusterBackend, stored: Object, patch: Patch, *, before: Object | None) -> None:
    """A server ignores the status in a patch of the object itself, and gives no warning."""
    if isinstance(patch, list):
        steps = (step for step in patch if isinstance(step, dict) and step.get("op") != "test")
        is_meant = any(str(step.get("path")).split("/")[1:2] == ["status"] for step in steps)
    else:
        status = {"status": patch.get("status")}
        is_meant = bool(status["status"]) and not any(
            changes_nothing(one, status) for one in (stored, before) if one
        )
    if is_meant and backend.resource(kind_of(stored)).has_status:
        raise _error(
            backend, stored, ["status"], "without its status, which is a subresource: use patch_status"
        )


def _error(backend: ClusterBackend, stored: Object, fields: list[str], problem: str) -> FieldsDropped:
    message = f"{stored['kind']} {name_of(stored).lstrip('/')} was stored {problem}"
    return FieldsDropped(message, fields=fields, obj=stored, cluster=backend.name)


def _nulls_in(value: Any, path: str) -> Iterator[str]:
    """A null says that a field is absent, which it is."""
    if changes_nothing({"metadata": {}}, {"absent": value}):
        yield path
    elif isinstance(value, dict):
        for name, part in value.items():
            yield from _nulls_in(part, f"{path}.{name}" if path else name)
    elif isinstance(value, list):
        for index, part in enumerate(value):
            yield from _nulls_in(part, f"{path}[{index}]")
