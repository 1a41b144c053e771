"""Who owns an object. An owner reference works only within a namespace, so elsewhere an annotation does."""

from collections.abc import Iterator, Mapping
from typing import Any

from .keys import Key
from .kinds import Kind, kind_of
from .names import DOMAIN
from .objects import Object

OWNER = f"{DOMAIN}/owner"  # an annotation: Kind.group:cluster/namespace/name
OWNER_UID = f"{DOMAIN}/owner-uid"  # a label
# An annotation with an owner's UID. Its reference does not say that the owner has no namespace.
CLUSTER_SCOPED_OWNER = f"{DOMAIN}/cluster-scoped-owner"
# With an apply set's id: a label of its members, and on one with several owners an annotation like OWNER.
SET_PREFIX = f"set.{DOMAIN}/"


def can_refer(child: Key, owner: Key) -> bool:
    """Whether the garbage collector would find the owner. If not, it would delete the child."""
    return child.cluster == owner.cluster and owner.namespace in ("", child.namespace)


def with_reference(manifest: Object, owner: Object) -> Object:
    uid, metadata = owner["metadata"]["uid"], manifest["metadata"]
    reference = {
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": owner["metadata"]["name"],
        "uid": uid,
        "controller": True,
        "blockOwnerDeletion": True,
    }
    if metadata.get("namespace") and not owner["metadata"].get("namespace"):
        metadata = {
            **metadata,
            "annotations": {**(metadata.get("annotations") or {}), CLUSTER_SCOPED_OWNER: uid},
        }
    others = [other for other in metadata.get("ownerReferences") or () if other.get("uid") != uid]
    return {**manifest, "metadata": {**metadata, "ownerReferences": [*others, reference]}}


def mark_for(kind: Kind, owner: Key) -> str:
    return f"{kind.kind}.{kind.group}:{owner}"


def with_mark(manifest: Object, owner: Object, owner_key: Key) -> Object:
    metadata = manifest["metadata"]
    labels = {**(metadata.get("labels") or {}), OWNER_UID: owner["metadata"]["uid"]}
    annotations = {**(metadata.get("annotations") or {}), OWNER: mark_for(kind_of(owner), owner_key)}
    return {**manifest, "metadata": {**metadata, "labels": labels, "annotations": annotations}}


def is_owned_by(obj: Object, owner: Object) -> bool:
    metadata, uid = obj["metadata"], owner["metadata"]["uid"]
    return (metadata.get("labels") or {}).get(OWNER_UID) == uid or any(
        reference["uid"] == uid for reference in metadata.get("ownerReferences") or ()
    )


def owner_keys(cluster: str, metadata: Mapping[str, Any], kind: Kind) -> Iterator[Key]:
    """The owners that are of `kind`. Unless told otherwise, it takes them to be in the child's namespace."""
    annotations = metadata.get("annotations") or {}
    for reference in metadata.get("ownerReferences") or ():
        if reference["kind"] == kind.kind and reference["apiVersion"].rpartition("/")[0] == kind.group:
            cluster_scoped = annotations.get(CLUSTER_SCOPED_OWNER) == reference["uid"]
            yield Key(cluster, "" if cluster_scoped else metadata.get("namespace") or "", reference["name"])
    yield from marked_owners(metadata, kind)


def marked_owners(metadata: Mapping[str, Any], kind: Kind) -> Iterator[Key]:
    """The owners of `kind` that its annotations name."""
    for name, mark in (metadata.get("annotations") or {}).items():
        if name == OWNER or name.startswith(SET_PREFIX):
            marked_kind, _, key = mark.partition(":")
            if marked_kind == f"{kind.kind}.{kind.group}":
                yield Key.parse(key)
