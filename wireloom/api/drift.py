"""Telling whether an apply must be sent again: its manifest has changed, or its fields have drifted.

Drift is measured from what the server answered, and never from the manifest, since a webhook may have
rewritten that.
"""

from typing import NamedTuple, Self

from ..model.kinds import Kind
from ..model.managed_fields import Managers, applied_fields, entries_of, values_at
from ..model.names import DOMAIN, digest
from ..model.objects import Object
from ..model.patches import changes_nothing
from . import sensitive
from .caches import version_of

# An annotation that stands in for a Receipt where sending the manifest again would undo a webhook's work.
APPLIED = f"{DOMAIN}/applied"


class Receipt(NamedTuple):
    """Digests of an apply and its answer. They go to Redis, so none covers a sensitive payload."""

    author: str = ""  # the object's UID, and the managers that wrote to it
    intent: str = ""  # the manifest
    content: str = ""  # all of the answer that an apply can change, for comparing with a cached object
    owned: str = ""  # just our fields of the answer, for comparing with one that has its managedFields

    def __str__(self) -> str:
        return " ".join(self)

    def is_like(self, other: "Receipt") -> bool:
        """Whether nothing but the status has changed from one to the other."""
        return self._replace(owned="") == other._replace(owned="")

    @classmethod
    def parse(cls, note: str | None) -> Self:
        parts = (note or "").split(" ")
        return cls(*parts) if len(parts) == len(cls._fields) else cls()

    @classmethod
    def of(cls, kind: Kind, manifest: Object, obj: Object, managers: Managers, *, force: bool) -> Self:
        metadata = obj["metadata"]
        owned: object = owned_values(obj, managers.own)
        if kind.sensitive:
            manifest = sensitive.blanked(manifest) | {"metadata": manifest["metadata"]}
            content: object = version_of(obj)
            owned = _outline(owned)
        else:
            content = {name: part for name, part in obj.items() if name != "status" or name in manifest} | {
                "metadata": metadata | {"resourceVersion": None, "managedFields": None}
            }
        return cls(
            digest([metadata.get("uid"), managers.previous, managers.superseded], 6),
            digest([manifest, force]),
            digest(content),
            digest(owned) if owned else "",
        )


def is_in_force(
    kind: Kind, manifest: Object, live: Object, managers: Managers, *, now: Receipt, last: Receipt
) -> bool:
    """Whether our fields of `live` are as the server answered when it was last given this manifest."""
    if managers.handed_over(live, manifest):
        return False
    stored = (live["metadata"].get("annotations") or {}).get(APPLIED)
    if stored and stored == lasting_receipt(manifest, live, managers.own):
        return True
    is_unmoved = bool(now.owned) and now._replace(content="") == last._replace(content="")
    return is_unmoved and has_payload(kind, live, manifest)


def has_payload(kind: Kind, obj: Object, manifest: Object) -> bool:
    """The part of a sensitive manifest that no Receipt covers is compared with the object itself."""
    content = {name: part for name, part in manifest.items() if name != "metadata"}
    return not kind.sensitive or changes_nothing(obj, content)


def owned_values(obj: Object, manager: str) -> Object:
    """Empty if `obj` has no managedFields."""
    fields = applied_fields(entries_of(obj), manager)
    values: Object = values_at(obj, fields) if fields else {}
    return values


def _outline(owned: object) -> list[object]:
    """The names of the fields alone. A step into a list holds its item's key or value."""
    parts = sorted(owned.items()) if isinstance(owned, dict) else ()
    return [[step if step.startswith("f:") else "", _outline(part)] for step, part in parts]


def lasting_receipt(manifest: Object, obj: Object, manager: str) -> str:
    """The value of APPLIED. It stays beside the payload, and so may cover that."""
    return digest([manifest, owned_values(obj, manager)], 20)
