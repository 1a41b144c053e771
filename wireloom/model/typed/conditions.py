"""Status conditions, in the form that `kubectl wait` understands."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Annotated, Any

from pydantic import BeforeValidator, PlainSerializer, WithJsonSchema

from ..errors import UsageError
from ..objects import Object, timestamp
from .models import STORED, Model, to_json
from .resources import ObjectLike, as_object

_WORDS = {True: "True", False: "False", None: "Unknown"}
_VALUES = {word: value for value, word in _WORDS.items()}
_LONGEST_MESSAGE = 32768

_Status = Annotated[
    bool | None,
    BeforeValidator(lambda given: _VALUES.get(given, given) if isinstance(given, str) else given),
    PlainSerializer(lambda value: _WORDS[value], return_type=str),
    WithJsonSchema({"type": "string", "enum": list(_VALUES)}),
]


class Condition(Model):
    """One aspect of an object's state. `patch_status` fills in the time and the generation."""

    type: str
    """What it is about, such as Ready."""
    status: _Status
    """True, False or Unknown, which in Python is None."""
    reason: str = ""
    """Why, as one CamelCase word."""
    message: str = ""
    """Why, for people."""
    last_transition_time: datetime | None = None
    """When the status last changed."""
    observed_generation: int | None = None
    """The generation of the object that it was set for."""

    @classmethod
    def of(cls, obj: ObjectLike, type: str) -> "Condition":
        """The object's condition of that type. One that is absent has the status None."""
        found = next((one for one in conditions_in(as_object(obj)) if one.get("type") == type), None)
        return cls.model_validate(found, context=STORED) if found else cls(type=type, status=None)


def conditions_in(obj: Object) -> list[Object]:
    return list((obj.get("status") or {}).get("conditions") or ())


def are_standard(entries: object) -> bool:
    return isinstance(entries, list) and all(
        isinstance(one, dict) and "type" in one and one.get("status") in tuple(_VALUES) for one in entries
    )


def merged(
    present: Sequence[Object], updates: Iterable[Condition], *, generation: int, now: datetime
) -> list[Any]:
    """`present` with `updates`. Other entries stay as they are, and a time moves only with its status."""
    by_type = {one.get("type"): one for one in present}
    for update in updates:
        if not isinstance(update, Condition):
            raise UsageError(f"conditions= takes Conditions, not {type(update).__name__}")
        old, status = by_type.get(update.type, {}), _WORDS[update.status]
        since = old.get("lastTransitionTime") if old.get("status") == status else None
        by_type[update.type] = {
            **old,
            **to_json(update, keep_nulls=False),
            "status": status,
            "reason": update.reason or _default_reason(update),
            "message": update.message[:_LONGEST_MESSAGE],
            "lastTransitionTime": since or timestamp(now),
            **({"observedGeneration": generation} if generation else {}),
        }
    return list(by_type.values())


def _default_reason(condition: Condition) -> str:
    """Servers require one, of a single word."""
    return condition.type if condition.status and condition.type.isalnum() else _WORDS[condition.status]


def completed(
    given: Sequence[Object], present: Sequence[Object], *, generation: int, now: datetime
) -> list[Any]:
    """A whole new list. Entries that have changed get their generation, and a time unless they set one."""
    known = {one.get("type"): one for one in present}

    def complete(entry: Object) -> Object:
        old, time = known.get(entry["type"]), entry.get("lastTransitionTime")
        if entry == old:
            return entry
        [new] = merged(
            [old] if old else [],
            [Condition.model_validate(entry, context=STORED)],
            generation=generation,
            now=now,
        )
        is_set = time and time != (old or {}).get("lastTransitionTime")
        return {**new, "lastTransitionTime": time} if is_set else dict(new)

    return list(map(complete, given))
