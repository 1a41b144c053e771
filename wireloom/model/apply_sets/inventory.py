"""The object that says in which kinds and namespaces an owner's children are, where no declaration does."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

import orjson

from ..errors import UsageError
from ..kinds import Kind
from ..names import DOMAIN, digest
from ..objects import Object
from ..ownership import OWNER, OWNER_UID
from .marks import ApplySet

# An annotation, since a ControllerRevision's data cannot be changed. A ConfigMap would need wider rights.
KINDS = f"{DOMAIN}/kinds"
_LABEL = f"{DOMAIN}/inventory"  # Its value stands for the controller.


def inventory_kind(only_namespaces: Sequence[str]) -> Kind:
    """Every cluster has the namespace "default", and none can delete it."""
    return Kind("apps/v1", "ControllerRevision", namespaces=only_namespaces[:1] or ["default"], labels=_LABEL)


def name_for(set_id: str) -> str:
    return f"wireloom-inventory-{set_id}"


def is_written_by(obj: Object, controllers: Iterable[str]) -> bool:
    return (obj["metadata"].get("labels") or {}).get(_LABEL) in set(map(digest, controllers))


class Entry(NamedTuple):
    """A kind in a namespace. The version only says how its objects were last reached."""

    api_version: str
    kind_name: str
    namespace: str

    @property
    def kind(self) -> Kind:
        return Kind(self.api_version, self.kind_name)

    @classmethod
    def of(cls, obj: Object) -> Self:
        return cls(obj["apiVersion"], obj["kind"], obj["metadata"].get("namespace") or "")


@dataclass(frozen=True)
class Inventory:
    """`applied` is for the members of the apply set, and `others` for children that were made one by one."""

    applied: frozenset[Entry] = frozenset()
    others: frozenset[Entry] = frozenset()

    def __or__(self, other: "Inventory") -> "Inventory":
        return Inventory(self.applied | other.applied, self.others | other.others)

    @property
    def entries(self) -> frozenset[Entry]:
        return self.applied | self.others

    @classmethod
    def of(cls, obj: Object | None) -> "Inventory":
        """One that has been damaged reads as empty, and so is written again."""
        try:
            return _parsed(obj["metadata"]["annotations"][KINDS]) if obj else cls()
        except (AttributeError, KeyError, TypeError, ValueError, UsageError):
            return cls()

    def metadata(self, apply_set: ApplySet) -> Object:
        parts = {"applied": sorted(map(tuple, self.applied)), "others": sorted(map(tuple, self.others))}
        return {
            "labels": {_LABEL: digest(apply_set.controllers[0]), OWNER_UID: apply_set.uid},
            "annotations": {OWNER: apply_set.owner_mark, KINDS: orjson.dumps(parts).decode()},
        }

    def manifest(self, apply_set: ApplySet, kind: Kind) -> Object:
        place = {"name": name_for(apply_set.ids[0]), "namespace": kind.namespaces[0]}
        return {
            "apiVersion": kind.api_version,
            "kind": kind.kind,
            "metadata": place | self.metadata(apply_set),
            "revision": 1,
            "data": {"purpose": "Tells Wireloom in which kinds and namespaces its owner has children."},
        }


@lru_cache(maxsize=1024)  # The clusters of a fan-out all have the same.
def _parsed(text: str) -> Inventory:
    parts = orjson.loads(text)
    return Inventory(_entries(parts.get("applied", ())), _entries(parts.get("others", ())))


def _entries(rows: Iterable[Sequence[str]]) -> frozenset[Entry]:
    entries = frozenset(Entry(*row[: len(Entry._fields)]) for row in rows)
    for entry in entries:
        Kind(entry.api_version, entry.kind_name, namespaces=[entry.namespace] if entry.namespace else [])
    return entries
