"""The labels and annotations that make an object a member of an apply set, and that protect it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .. import ownership
from ..keys import Key
from ..kinds import Kind, kind_of
from ..names import DOMAIN, digest
from ..objects import Object, name_of
from ..ownership import OWNER, OWNER_UID, SET_PREFIX

KEEP = f"{DOMAIN}/keep"  # an annotation: "false" lets a protected kind be deleted, and any other value keeps
# An annotation with a digest of the object's own name. Controllers copy labels, and a copy is no member.
APPLIED_AS = f"{DOMAIN}/applied-as"
_FOUND = f"{DOMAIN}/found"  # an annotation of a Namespace that was there before any set named it
_MEMBER = "member"
_SHARED = "shared"  # in place of an owner's UID
# Deleting one of these takes data or other objects with it.
_PROTECTED = {
    ("", "Namespace"),
    ("", "PersistentVolume"),
    ("", "PersistentVolumeClaim"),
    ("apiextensions.k8s.io", "CustomResourceDefinition"),
}


def is_shareable(kind: Kind) -> bool:
    return (kind.group, kind.kind) == ("", "Namespace")


def is_protected(obj: Object) -> bool:
    kind, keep = kind_of(obj), _annotations(obj).get(KEEP)
    if _FOUND in _annotations(obj):
        return True
    return (kind.group, kind.kind) in _PROTECTED if keep is None else keep.strip().lower() != "false"


def noting_origin(manifest: Object, current: Object | None) -> Object:
    """A shareable object needs no adoption, so one that no set has made must never be deleted by one."""
    if not current or (sets_of(current) and _FOUND not in _annotations(current)):
        return manifest
    annotations = _annotations(manifest) | {_FOUND: "true"}
    return manifest | {"metadata": manifest["metadata"] | {"annotations": annotations}}


def identity_of(obj: Object) -> tuple[str, str, str]:
    """The same in every API version."""
    return kind_of(obj).group, obj["kind"], name_of(obj)


def sets_of(obj: Object) -> set[str]:
    """The ids of the apply sets whose label it has."""
    return {label.removeprefix(SET_PREFIX) for label in _labels(obj) if label.startswith(SET_PREFIX)}


def owner_of(obj: Object) -> str:
    """As its marks or its controlling reference name it. Empty if it has none."""
    references = obj["metadata"].get("ownerReferences") or ()
    controllers = (f"{one['kind']} {one['name']}" for one in references if one.get("controller"))
    kind, _, key = _annotations(obj).get(OWNER, "").partition(":")
    return f"{kind.partition('.')[0]} {key}" if key else next(controllers, "")


@dataclass(frozen=True)
class ApplySet:
    """The set of one controller and one owner in `cluster`.

    It goes by the owner's name and not its UID, so that an owner which is restored from a backup finds it.
    """

    controllers: Sequence[str]  # the controller's name, and then its earlier ones
    kind: Kind
    owner: Key
    uid: str
    cluster: str

    @cached_property
    def ids(self) -> list[str]:
        place = "" if self.owner.cluster == self.cluster else self.owner.cluster
        owner = [self.kind.group, self.kind.kind, place, self.owner.namespace, self.owner.name]
        return [digest([controller, *owner], 20) for controller in self.controllers]

    @property
    def selectors(self) -> list[str]:
        return [f"{SET_PREFIX}{id}={_MEMBER}" for id in self.ids]

    @property
    def owner_mark(self) -> str:
        return ownership.mark_for(self.kind, self.owner)

    def marked(self, manifest: Object) -> Object:
        """A shareable object names each of its owners in an annotation of its own."""
        name, is_shared = SET_PREFIX + self.ids[0], is_shareable(kind_of(manifest))
        labels = _labels(manifest) | {name: _MEMBER, OWNER_UID: _SHARED if is_shared else self.uid}
        annotations = _annotations(manifest) | {
            name if is_shared else OWNER: self.owner_mark,
            APPLIED_AS: digest(identity_of(manifest)),
        }
        return manifest | {"metadata": manifest["metadata"] | {"labels": labels, "annotations": annotations}}

    def has(self, obj: Object) -> bool:
        annotations = _annotations(obj)
        return (
            not sets_of(obj).isdisjoint(self.ids)
            and annotations.get(APPLIED_AS) == digest(identity_of(obj))
            and annotations.get(OWNER, self.owner_mark) == self.owner_mark  # Another may have adopted it.
        )

    def is_shared(self, obj: Object) -> bool:
        """Whether another set still has it."""
        return is_shareable(kind_of(obj)) and bool(sets_of(obj) - set(self.ids))

    def release(self, obj: Object) -> Object:
        """The merge patch that takes off all marks of this owner."""
        own = dict.fromkeys(SET_PREFIX + id for id in sets_of(obj).intersection(self.ids))
        if self.is_shared(obj):
            return {"metadata": {"labels": own, "annotations": own}}
        annotations = own | dict.fromkeys([OWNER, APPLIED_AS])
        return {"metadata": {"labels": own | {OWNER_UID: None}, "annotations": annotations}}


def _labels(obj: Object) -> dict[str, Any]:
    return obj["metadata"].get("labels") or {}


def _annotations(obj: Object) -> dict[str, Any]:
    return obj["metadata"].get("annotations") or {}
