"""From the manifest or patch that an operator gives to the JSON that is sent."""

import uuid
from datetime import UTC, datetime
from typing import Any

import orjson

from ..model import nesting, ownership, sensitive
from ..model.errors import UsageError
from ..model.keys import Key
from ..model.kinds import Kind
from ..model.objects import Object, Patch, key_of, timestamp, with_string_data_encoded
from ..model.typed import official
from ..model.typed.models import Model, to_json
from .backend import ClusterBackend

_CUT = orjson.dumps(nesting.CUT)
_STAND_IN = "never-made-"  # The prefix of the UID of a child that was not made.


def manifest_of(
    backend: ClusterBackend, kind: Kind, manifest: Object, current: Object | None = None
) -> Object:
    """A server ignores a cluster-scoped object's namespace, so `owner=` must not go by it."""
    body: Object = as_json(backend, kind, manifest, keep_nulls=False)
    if body["metadata"].get("namespace") and not _is_namespaced(backend, kind, current):
        del body["metadata"]["namespace"]
    return body


def _is_namespaced(backend: ClusterBackend, kind: Kind, current: Object | None) -> bool:
    return bool(current["metadata"].get("namespace")) if current else backend.resource(kind).namespaced


def with_owner(
    backend: ClusterBackend, kind: Kind, body: Object, owner: Object | None, *, for_real: bool = True
) -> Object:
    child = Key(backend.name, body["metadata"].get("namespace") or "", "child")
    for reference in body["metadata"].get("ownerReferences") or ():
        if (origin := backend.origin(reference.get("uid", ""))) and not ownership.can_refer(child, origin):
            raise UsageError(
                f"an owner reference to {origin} would get the {kind.kind} deleted, since references "
                "cannot cross namespaces or clusters: pass owner= instead"
            )
    if owner is None:
        return body
    owner_key = backend.origin(owner["metadata"]["uid"]) or key_of(backend.name, owner)
    if backend.can_refer(kind, child, owner_key):
        return ownership.with_reference(body, owner)
    if for_real:
        backend.claim_remote_child(owner, kind, child.namespace)
    return ownership.with_mark(body, owner, owner_key)


def as_json(backend: ClusterBackend, kind: Kind, body: Any, *, keep_nulls: bool) -> Any:
    """A copy in JSON's own types, so that it compares with what servers send."""

    def dump(value: object) -> Any:
        if official.is_model(value):
            return official.plain(value)
        if not isinstance(value, Model):
            raise TypeError
        return to_json(value, keep_nulls=keep_nulls)

    try:
        text = orjson.dumps(body, default=dump, option=orjson.OPT_UTC_Z)
    except orjson.JSONEncodeError as error:
        if isinstance(error.__cause__, UsageError):
            raise error.__cause__ from None
        raise UsageError(f"the {kind.kind} cannot be sent as JSON: {error}") from None
    if _CUT in text:
        raise UsageError(
            f"the {kind.kind} was read without what is nested more than {nesting.DEEPEST} levels deep, "
            "so this write would lose that: patch only the fields that change"
        )
    if not isinstance(plain := orjson.loads(text), dict | list):
        raise UsageError("a patch is a dict, to merge, or a list of JSON Patch operations")
    if kind.sensitive:
        hide(backend, kind, plain)
    if isinstance(plain, dict) and (kind.api_version, kind.kind) == ("v1", "Secret"):
        return with_string_data_encoded(plain)
    return plain


def hide(backend: ClusterBackend, kind: Kind, body: Patch) -> None:
    """Keep the values in an object or patch of a sensitive kind out of errors and Events."""
    if isinstance(body, dict):
        backend.hide(sensitive.payload(body, kind.secret_fields))
    else:
        backend.hide(
            sensitive.payload({"values": [one.get("value") for one in body if isinstance(one, dict)]})
        )


def stand_in(manifest: Object) -> Object:
    """For the child of a terminating owner, which is not made. The run can go on as if it had been."""
    metadata, unique = manifest["metadata"], uuid.uuid4().hex
    now = timestamp(datetime.now(UTC))
    name = metadata.get("name") or metadata.get("generateName", "") + unique[:5]
    filled = {"name": name, "uid": _STAND_IN + unique, "creationTimestamp": now, "deletionTimestamp": now}
    return manifest | {"metadata": metadata | filled}


def is_stand_in(obj: Object) -> bool:
    return str(obj["metadata"].get("uid")).startswith(_STAND_IN)
