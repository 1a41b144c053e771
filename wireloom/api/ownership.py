"""Who owns an object. An owner reference works only within a namespace, so elsewhere an annotation does."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..model.errors import UsageError
from ..model.keys import Key
from ..model.kinds import Kind, kind_of
from ..model.names import DOMAIN
from ..model.objects import Object, key_of

OWNER = f"{DOMAIN}/owner"  # an annotation: Kind.group:cluster/namespace/name
OWNER_UID = f"{DOMAIN}/owner-uid"  # a label


def can_refer(child: Key, owner: Key) -> bool:
    """Whether the garbage collector would find the owner. If not, it would delete the child."""
    return child.cluster == owner.cluster and owner.namespace in ("", child.namespace)


def with_owner(manifest: Object, cluster: str, owner: Object, owner_cluster: str) -> Object:
    kind, uid = kind_of(owner), owner.get("metadata", {}).get("uid")
    if not uid:
        raise UsageError("owner= needs an object that exists: pass one that was read or written")
    metadata = dict(manifest["metadata"])
    owner_key = key_of(owner_cluster, owner)
    if can_refer(Key(cluster, metadata.get("namespace") or "", "child"), owner_key):
        others = [other for other in metadata.get("ownerReferences") or () if other.get("uid") != uid]
        reference = {"apiVersion": kind.api_version, "kind": kind.kind, "name": owner_key.name, "uid": uid}
        metadata["ownerReferences"] = [*others, reference | {"controller": True, "blockOwnerDeletion": True}]
    else:
        metadata["labels"] = {**(metadata.get("labels") or {}), OWNER_UID: uid}
        mark = f"{kind.kind}.{kind.group}:{owner_key}"
        metadata["annotations"] = {**(metadata.get("annotations") or {}), OWNER: mark}
    return {**manifest, "metadata": metadata}


def is_owned_by(obj: Object, owner: Object) -> bool:
    metadata, uid = obj["metadata"], owner["metadata"]["uid"]
    return (metadata.get("labels") or {}).get(OWNER_UID) == uid or any(
        reference["uid"] == uid for reference in metadata.get("ownerReferences") or ()
    )


def owner_keys(cluster: str, metadata: Mapping[str, Any], kind: Kind) -> Iterator[Key]:
    """The owners that are of `kind`. A reference gets the child's namespace, even if its kind has none."""
    for reference in metadata.get("ownerReferences") or ():
        if reference["kind"] == kind.kind and reference["apiVersion"].rpartition("/")[0] == kind.group:
            yield Key(cluster, metadata.get("namespace") or "", reference["name"])
    marked_kind, _, key = (metadata.get("annotations") or {}).get(OWNER, "").partition(":")
    if marked_kind == f"{kind.kind}.{kind.group}":
        yield Key.parse(key)
