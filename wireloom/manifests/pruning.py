"""What a server would drop or refuse of one structural schema's objects, if its CRD had another."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from ..model.objects import Object
from .schemas import FREE_FORM

ANY_KEY = "*"
_EMBEDDED = "x-kubernetes-embedded-resource"
_NEVER_PRUNED = ("apiVersion", "kind", "metadata")
_ANYTHING: Object = {FREE_FORM: True}


class Loss(NamedTuple):
    path: str  # as in spec.ports[].name
    retyped: str = ""  # as in "integer to string"
    refused: str = ""  # the values that its enum lacks. With neither of the two, the field is pruned.

    def __str__(self) -> str:
        if self.refused:
            return f"{self.path} (refuses {self.refused})"
        return f"{self.path} ({self.retyped})" if self.retyped else self.path

    @property
    def is_certain(self) -> bool:
        """Free-form content may have only such keys as the other schema knows."""
        return self.path.rpartition(".")[2] != ANY_KEY


def losses(written: Object, stored: Object) -> list[Loss]:
    """The fields that the root schema `written` allows, and that `stored` prunes, retypes or narrows."""
    return list(_compare(written, stored | {_EMBEDDED: True}, ""))


def _compare(written: Object, stored: Object, path: str) -> Iterator[Loss]:
    types = _types(written), _types(stored)
    if all(types) and not types[0] <= types[1]:
        yield Loss(path, f"{_type_name(written)} to {_type_name(stored)}")
    elif "enum" in stored:
        if refused := [one for one in written.get("enum", ()) if one not in (*stored["enum"], None)]:
            yield Loss(path, refused=", ".join(map(json.dumps, refused)))
    elif "array" in types[1] or "items" in written:
        if items := stored.get("items"):
            # On a list, this mark keeps the unknown fields of its items.
            marked = items | _ANYTHING if stored.get(FREE_FORM) else items
            yield from _compare(written.get("items", _ANYTHING), marked, f"{path}[]")
    elif not types[1] or "object" in types[1]:
        yield from _compare_fields(written, stored, f"{path}." if path else "")


def _compare_fields(written: Object, stored: Object, prefix: str) -> Iterator[Loss]:
    ours, theirs = written.get("properties", {}), stored.get("properties", {})
    our_rest, their_rest = _other_fields(written), _other_fields(stored)
    for name in [*(ours | theirs), None]:
        field, kept = ours.get(name, our_rest), theirs.get(name, their_rest)
        if field is None or kept is _ANYTHING or (name in _NEVER_PRUNED and stored.get(_EMBEDDED)):
            continue
        path = prefix + (name or ANY_KEY)
        if kept is None:
            yield Loss(path)
        else:
            yield from _compare(field, kept, path)


def _other_fields(schema: Object) -> Object | None:
    """The schema of the fields that `properties` does not name. None if those are pruned."""
    if isinstance(values := schema.get("additionalProperties"), dict):
        return values
    return _ANYTHING if schema.get(FREE_FORM) else {} if values else None


def _types(schema: Object) -> set[str]:
    """Empty if it takes any."""
    if schema.get("x-kubernetes-int-or-string"):
        return {"integer", "string"}
    return {"number", "integer"} if schema.get("type") == "number" else {schema.get("type", "")} - {""}


def _type_name(schema: Object) -> str:
    return str(schema.get("type", "int-or-string"))
