"""What a plan has found, and how a change is shown."""

import difflib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import filterfalse
from typing import Any, Literal

from ..model.kinds import NO_FIELD, Kind
from ..model.objects import Object, is_terminating, key_of
from ..model.patching.edits import is_same
from ..model.redaction.redactor import quotes
from ..model.sensitive import is_public_annotation, payload
from ..model.yaml_text import to_yaml
from ..store.work_items import LastFailure, WorkItem

Action = Literal["create", "change", "delete"]

_BOOKKEEPING = ("uid", "resourceVersion", "generation", "creationTimestamp")
_IDENTITY = ("apiVersion", "kind", "name", "namespace")
_ABSENT: Any = object()


@dataclass(frozen=True)
class Change:
    action: Action
    diff: Sequence[str]  # masked


@dataclass(frozen=True)
class Plan:
    keys: int
    changes: Sequence[Change]
    last_failures: Mapping[WorkItem, LastFailure]
    gaps: Sequence[str]  # what could not be read, and so may hide keys


def change_of(
    cluster: str, before: Object | None, after: Object | None, *, kind: Kind, secrets: Collection[str]
) -> Change | None:
    """None if the writes cancel out. `secrets` are masked wherever they turn up."""
    if after and is_terminating(after) and not (before and is_terminating(before)):
        after = None  # An object that waits for its finalizers is shown as deleted.
    obj, old, new = after or before, _shown(before), _shown(after)
    if obj is None or is_same(old, new):
        return None
    old, new = _masked_objects(old, new, kind, secrets)
    title = f"{obj['kind']} {key_of(cluster, obj)}"
    names = (title if before else "/dev/null", title if after else "/dev/null")
    diff = list(difflib.unified_diff(_lines(old), _lines(new), *names, lineterm=""))
    return Change("change" if before and after else "create" if after else "delete", diff)


def _shown(obj: Object | None) -> Object:
    if obj is None:
        return {}
    return obj | {"metadata": {n: value for n, value in obj["metadata"].items() if n not in _BOOKKEEPING}}


def _lines(obj: Object) -> list[str]:
    return to_yaml(obj, sort_keys=True, allow_unicode=True).splitlines() if obj else []


def _masked_objects(old: Object, new: Object, kind: Kind, secrets: Collection[str]) -> list[Object]:
    wholly_secret = kind.sensitive and (not kind.secret_fields or NO_FIELD in kind.secret_fields)
    own = (
        {value for side in (old, new) for value in payload(side, kind.secret_fields)}
        if kind.secret_fields
        else set()
    )
    secrets = {*secrets, *own}

    def quotes_a_secret(value: Any) -> bool:
        return bool(secrets) and any(
            text in own or quotes(text, secrets) for text in payload({"value": value})
        )

    suspect, sides = quotes_a_secret([old, new]), [dict(old), dict(new)]
    if kind.sensitive:
        _mask_annotations(sides)
    for part in (old.keys() | new.keys()) - {"apiVersion", "kind"}:
        if wholly_secret and part not in ("metadata", "type"):
            _mask(sides[0], sides[1], part, lambda _: True)
        elif suspect:
            _mask(sides[0], sides[1], part, quotes_a_secret, spared=_IDENTITY if part == "metadata" else ())
    return sides


def _mask_annotations(sides: Sequence[Object]) -> None:
    """An annotation may hold a copy of an earlier payload, whose values the plan has never seen."""
    old, new = (dict(side.get("metadata", {}).get("annotations") or {}) for side in sides)
    for name in filterfalse(is_public_annotation, old.keys() | new.keys()):
        _mask(old, new, name, lambda _: True)
    for side, annotations in zip(sides, (old, new), strict=True):
        if annotations:
            side["metadata"] = side["metadata"] | {"annotations": annotations}


def _mask(
    old: dict[Any, Any],
    new: dict[Any, Any],
    name: Any,
    is_secret: Callable[[Any], bool],
    spared: Collection[str] = (),
) -> None:
    """Replace one entry of both dicts. If either side is secret, so is the other: it is its former value."""
    pair = [old.get(name, _ABSENT), new.get(name, _ABSENT)]
    present = [value for value in pair if value is not _ABSENT]
    if (shape := type(present[0])) in (dict, list) and all(type(value) is shape for value in present):
        inner = [{} if one is _ABSENT else dict(enumerate(one) if shape is list else one) for one in pair]
        for entry in (inner[0].keys() | inner[1].keys()) - set(spared):
            _mask(inner[0], inner[1], entry, is_secret)
        masked: list[Any] = [list(one.values()) if shape is list else one for one in inner]
    elif is_secret(present):
        masked = ["(masked)", "(masked)" if present[0] == present[-1] else "(masked, changed)"]
    else:
        return
    for side, value in zip((old, new), masked, strict=True):
        if name in side:
            side[name] = value
