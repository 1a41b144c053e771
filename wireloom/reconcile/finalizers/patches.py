"""Putting our finalizers on an object, and taking them off."""

from collections.abc import Collection

from ...client.backend import ClusterBackend
from ...client.writer import Writer
from ...model.errors import TerminalError
from ...model.objects import Object, finalizers_of, is_terminating


class TooLate(TerminalError):
    """The object began terminating before it could be given the finalizer."""


def add_finalizer(backend: ClusterBackend, obj: Object, finalizer: str) -> None:
    Writer(backend).revise(
        obj, lambda current: {"metadata": {"finalizers": with_finalizer(current, finalizer)}}
    )


def remove_finalizers(backend: ClusterBackend, obj: Object, finalizers: Collection[str]) -> None:
    def without(current: Object) -> Object:
        others = [name for name in finalizers_of(current) if name not in finalizers]
        return {"metadata": {"finalizers": others or None}}

    Writer(backend).revise(obj, without)


def with_finalizer(obj: Object, finalizer: str) -> list[str]:
    """The object's finalizers, with one more."""
    if finalizer in (present := finalizers_of(obj)):
        return present
    if is_terminating(obj):
        raise TooLate(f"{obj['kind']} {obj['metadata']['name']} is being deleted")
    return [*present, finalizer]
