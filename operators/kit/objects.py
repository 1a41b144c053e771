"""Reading the metadata of objects."""

from typing import Any

from wireloom import Resource

Object = dict[str, Any]


def annotation(obj: Object, name: str) -> str:
    """Empty if it has none of that name."""
    return str(obj["metadata"].get("annotations", {}).get(name, ""))


def is_terminating(obj: Object) -> bool:
    return "deletionTimestamp" in obj["metadata"]


def is_owned_by(obj: Object | Resource, owner: Object | Resource) -> bool:
    """By UID, so what an earlier owner of that name has left does not count."""
    uid = owner.metadata.uid if isinstance(owner, Resource) else owner["metadata"]["uid"]
    references = (
        obj.metadata.owner_references
        if isinstance(obj, Resource)
        else obj["metadata"].get("ownerReferences", ())
    )
    return any(one["uid"] == uid for one in references)
