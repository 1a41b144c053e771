"""From what a mutation returns to the object that is to be stored."""

from typing import Any

from ...api.admission.handlers import HandlerSpec
from ...client.backend import ClusterBackend
from ...client.payloads import as_json
from ...model.errors import InvalidObject, UsageError
from ...model.objects import Object
from ...model.patching.differences import carried
from ...model.patching.edits import is_same
from ...model.typed import official
from ...model.typed.resources import Resource, as_object, typed


class Mutation:
    """Make it before the handler runs, which may change the object that it is `given` in place."""

    def __init__(self, handler: HandlerSpec, backend: ClusterBackend, stored: Object, given: Any) -> None:
        self._handler = handler
        self._backend = backend
        self._stored = stored
        self._given = given
        self._before = self._as_json(given)

    def outcome(self, result: Any) -> Object:
        """The stored object with the handler's changes, and no others."""
        stored, before = self._stored, self._before
        after = self._as_json(self._given if result is None else result)
        if is_same(before, after):
            return stored
        if result is None:
            raise UsageError("a mutation has changed request.object and returned None: return the object")
        if _identity(after) != _identity(before):
            raise UsageError("a mutation returns the whole object, with its apiVersion, kind and namespace")
        after = _without_null_labels(after)
        if (meant := self._as_modelled(after)) is None:
            raise UsageError("a mutation has returned an object that fails its model")
        changed: Object = carried(stored, before, after)
        if not is_same(self._as_modelled(changed), meant):  # A set or a validator has reordered some list.
            changed = carried(stored, before, after, into_lists=False)
        return changed

    def _as_modelled(self, obj: Object) -> Object | None:
        try:
            return self._as_json(typed(self._handler.declared[0], obj))
        except InvalidObject:
            return None

    def _as_json(self, obj: Any) -> Object:
        if not (isinstance(obj, dict | Resource) or official.is_model(obj)):
            raise UsageError(f"a mutation returns the object or None, and returned a {type(obj).__name__}")
        plain: Object = as_json(self._backend, self._handler.kind, as_object(obj), keep_nulls=False)
        return plain


def _identity(obj: Object) -> list[object]:
    metadata = obj.get("metadata")
    return [obj.get("apiVersion"), obj.get("kind"), isinstance(metadata, dict) and metadata.get("namespace")]


def _without_null_labels(obj: Object) -> Object:
    """As in a patch, None removes a label or an annotation. A server would store it as an empty one."""
    metadata = dict(obj["metadata"])
    for name in ("labels", "annotations"):
        if isinstance(metadata.get(name), dict):
            metadata[name] = {key: value for key, value in metadata[name].items() if value is not None}
    return obj | {"metadata": metadata}
