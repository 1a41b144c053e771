"""Carrying on beside an object that fails its model, without taking it for absent."""

from dataclasses import dataclass, field
from typing import Any, TypeVar

from wireloom import Client, Cluster, InvalidObject, Key, Metadata, Resource
from wireloom.model.objects import Object

R = TypeVar("R", bound=Resource)


@dataclass(frozen=True)
class Unreadable:
    """An object that fails its model. It still exists, and keeps whatever it has claimed."""

    obj: Object = field(repr=False)
    metadata: Metadata  # The API server checks the metadata of every kind, so this part is always sound.
    problem: str

    @classmethod
    def of(cls, error: InvalidObject) -> "Unreadable":
        return cls(error.obj, Metadata.model_validate(error.obj["metadata"]), str(error))


def list_partitioned(
    reader: Cluster | Client, kind: type[R], **query: Any
) -> tuple[list[R], list[Unreadable]]:
    """The valid and the invalid matches of `reader.list(kind, **query)`."""
    set_aside: dict[Key, InvalidObject] = {}
    valid = reader.list(kind, set_aside=set_aside, **query)
    return valid, list(map(Unreadable.of, set_aside.values()))


def list_all(reader: Cluster | Client, kind: type[R], **query: Any) -> list[R | Unreadable]:
    """Every match, valid or not, in order of namespace and name."""
    valid, unreadable = list_partitioned(reader, kind, **query)
    found: list[R | Unreadable] = [*valid, *unreadable]
    return sorted(found, key=lambda one: (one.metadata.namespace, one.metadata.name))


def find(reader: Cluster | Client, kind: type[R], name: str, **options: Any) -> R | Unreadable | None:
    """As `reader.get`, for a caller that can do with an invalid object."""
    try:
        return reader.get(kind, name, **options)
    except InvalidObject as error:
        return Unreadable.of(error)


def body_of(found: Resource | Unreadable) -> Resource | Object:
    """The object in the form that `delete` and `event` take."""
    return found.obj if isinstance(found, Unreadable) else found


def value_at(obj: object, *path: str | int) -> object:
    """A part of an object that may have any shape, or None if the path leads nowhere."""
    for step in path:
        if isinstance(obj, dict):
            obj = obj.get(step)
        elif isinstance(obj, list) and isinstance(step, int) and step < len(obj):
            obj = obj[step]
        else:
            return None
    return obj


def text_at(obj: object, *path: str | int) -> str:
    """Empty unless the path leads to a string."""
    return value if isinstance(value := value_at(obj, *path), str) else ""


def entries_at(obj: object, *path: str | int) -> list[object]:
    """Empty unless the path leads to a list."""
    return value if isinstance(value := value_at(obj, *path), list) else []
