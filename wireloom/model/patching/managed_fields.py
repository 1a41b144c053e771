"""Reading and rewriting `metadata.managedFields`, which says whose each field of an object is.

An entry is one manager's set of fields for one operation, Apply or Update. A server-side apply removes a
field that it leaves out only if the field is in its own Apply entry, and in no other entry.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import orjson

from ..names import shorten
from ..objects import Object, is_secret

# A tree of steps: `f:NAME` is a field, `k:KEY` and `v:VALUE` are list items, and `.` is the parent itself.
FieldSet: TypeAlias = dict[str, Any]

_LONGEST_MANAGER = 128


def creator(manager: str) -> str:
    """The manager of what `create` sets. An apply replaces those fields, and keeps those of a patch."""
    return f"{shorten(manager, _LONGEST_MANAGER - len('/create'))}/create"


@dataclass(frozen=True)
class Managers:
    """The field manager of an apply, its earlier names, and the other managers that it replaces."""

    own: str
    previous: tuple[str, ...] = ()
    superseded: tuple[str, ...] = ()

    @property
    def yielding(self) -> set[str]:
        """The managers with which a conflict is no reason to fail."""
        names = (self.own, *self.previous)
        return {*names, *map(creator, names), *self.superseded}

    def handed_over(self, obj: Object, manifest: Object) -> list[Object] | None:
        """The entries that `obj` needs before `manifest` is applied, or None if it has them."""
        entries = entries_of(obj)
        wanted = [new for entry in entries for new in self._successors(entry, manifest)]
        if wanted == entries:
            return None
        joined: dict[tuple[str, ...], Object] = {}
        for entry in wanted:
            if same := joined.get(identity := _identity(entry)):
                entry = entry | {"fieldsV1": _union(same["fieldsV1"], entry["fieldsV1"])}
            joined[identity] = entry
        return list(joined.values())

    def _successors(self, entry: Object, manifest: Object) -> Iterator[Object]:
        manager, fields = entry.get("manager", ""), entry["fieldsV1"]
        if manager in self.previous:
            manager = self.own
        elif manager in map(creator, self.previous):
            manager = creator(self.own)
        is_replaced = manager == creator(self.own) and _restates(manifest, fields)
        if (is_replaced or manager in self.superseded) and not entry.get("subresource"):
            # A finalizer stands for a clean-up that is still owed, so it stays with its manager.
            finalizers, fields = _split_off_finalizers(fields)
            if finalizers:
                yield entry | {"manager": manager, "fieldsV1": finalizers}
            if not fields:
                return
            entry, manager = entry | {"operation": "Apply"}, self.own
        if manager == self.own and entry["operation"] == "Apply" and is_secret(manifest):
            fields = _with_string_data_as_data(fields)
        yield entry | {"manager": manager, "fieldsV1": fields}


def entries_of(obj: Object) -> list[Object]:
    return [entry for entry in obj["metadata"].get("managedFields") or () if entry.get("fieldsV1")]


def applied_fields(entries: list[Object], manager: str) -> FieldSet:
    return next((one["fieldsV1"] for one in entries if _identity(one) == (manager, "Apply", "", "")), {})


def finalizer_managers(obj: Object, finalizers: Iterable[str]) -> set[str]:
    """The managers that have put any of those finalizers on."""
    steps = {f'v:"{name}"' for name in finalizers}
    return {
        entry.get("manager", "")
        for entry in entries_of(obj)
        if steps & entry["fieldsV1"].get("f:metadata", {}).get("f:finalizers", {}).keys()
    }


def values_at(value: Any, fields: FieldSet) -> Any:
    """The parts of `value` that are in the set, by their steps."""
    steps = fields.keys() - {"."}
    return {step: values_at(_child(value, step), fields[step]) for step in steps} if steps else value


def emptied(manifest: Any, fields: FieldSet, path: str = "") -> Iterator[tuple[str, Object]]:
    """For each empty object of a manifest with fields in the set: its path, and a patch to remove them."""
    if manifest == {} and (names := [step[2:] for step in fields if step.startswith("f:")]):
        yield path, dict.fromkeys(names)
    for name, part in manifest.items() if isinstance(manifest, dict) else ():
        for where, patch in emptied(part, fields.get(f"f:{name}", {}), f"{path}.{name}".lstrip(".")):
            yield where, {name: patch}


def without_leftovers(answer: Object, entries: list[Object], manager: str) -> Object:
    """What an apply's `answer` would have been if the object had had `entries`, before new defaults."""
    kept, inherited = applied_fields(entries_of(answer), manager), applied_fields(entries, manager)
    for entry in entries:
        if entry["fieldsV1"] is not inherited:
            kept = _union(kept, entry["fieldsV1"])
    result: Object = _without(answer, inherited, kept)
    return result


def _without(value: Any, fields: FieldSet, kept: FieldSet) -> Any:
    if not isinstance(value, dict | list):
        return value
    parts: dict[Any, Any] = dict(value) if isinstance(value, dict) else dict(enumerate(value))
    for step, inner in fields.items():
        if (slot := _slot(value, step)) is None:
            continue
        if step not in kept and (not inner or "." in inner):
            del parts[slot]
        else:
            parts[slot] = _without(parts[slot], inner, kept.get(step, {}))
    return parts if isinstance(value, dict) else list(parts.values())


def _child(value: Any, step: str) -> Any:
    return None if (slot := _slot(value, step)) is None else value[slot]


def _slot(value: Any, step: str) -> str | int | None:
    """The key or the index that a step leads to, if `value` has it."""
    how, _, which = step.partition(":")
    if how == "f" and isinstance(value, dict):
        return which if which in value else None
    if how not in ("k", "v") or not isinstance(value, list):
        return None
    wanted = orjson.loads(which)

    def matches(item: Any) -> bool:
        return bool(item == wanted) or (how == "k" and wanted.items() <= item.items())

    return next((index for index, item in enumerate(value) if matches(item)), None)


def _identity(entry: Object) -> tuple[str, ...]:
    """A server keeps one Apply entry for each manager, and one Update entry for each API version too."""
    version = entry["apiVersion"] if entry["operation"] == "Update" else ""
    return entry.get("manager", ""), entry["operation"], entry.get("subresource", ""), version


def _union(one: FieldSet, other: FieldSet) -> FieldSet:
    if bool(one) != bool(other):  # An empty set stands for the field itself.
        return {".": {}} | one | other
    return one | {step: _union(one[step], inner) if step in one else inner for step, inner in other.items()}


def _restates(manifest: Object, fields: FieldSet) -> bool:
    """Whether the manifest sets any content that is in the set, and so does more than add to the object."""
    return any(
        isinstance(part, list) or (isinstance(part, dict) and any(f"f:{one}" in inner for one in part))
        for name, part in manifest.items()
        if name != "metadata" and (inner := fields.get(f"f:{name}")) is not None
    )


def _split_off_finalizers(fields: FieldSet) -> tuple[FieldSet, FieldSet]:
    metadata = dict(fields.get("f:metadata", {}))
    if (finalizers := metadata.pop("f:finalizers", None)) is None:
        return {}, fields
    rest = {step: inner for step, inner in fields.items() if step != "f:metadata"}
    return {"f:metadata": {"f:finalizers": finalizers}}, rest | ({"f:metadata": metadata} if metadata else {})


def _with_string_data_as_data(fields: FieldSet) -> FieldSet:
    """A server stores `stringData` in `data`, and gives those keys of `data` to no manager."""
    if "f:stringData" not in fields:
        return fields
    rest = {step: inner for step, inner in fields.items() if step != "f:stringData"}
    return rest | {"f:data": fields.get("f:data", {}) | fields["f:stringData"]}
