"""Reading the metadata of objects."""

from wireloom import Resource
from wireloom.model.objects import Object


def annotation(obj: Object, name: str) -> str:
    """Empty if it has none of that name."""
    return str(obj["metadata"].get("annotations", {}).get(name, ""))


def untyped(resource: Resource) -> Object:
    """A plain object with only the resource's metadata, which is what `is_owned_by` reads."""
    return {"metadata": resource.metadata.model_dump(by_alias=True)}
