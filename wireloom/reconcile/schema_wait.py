"""Not running a key again after the server has dropped a field, until there is a reason to hope.

Such a run could not record what it did, so each repeat would do it again: the changes of its own children
are enough to wake it. No watch tells of a changed schema, so the key's timer looks at the server's OpenAPI.
"""

import time
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple
from weakref import ref

from ..kube.protocol import KubeApi
from ..kube.resources import discovery_path
from ..model.builtin_kinds import is_built_in
from ..model.errors import FieldsDropped, WireloomError
from ..model.kinds import Kind
from ..model.names import digest
from ..model.objects import Object, version_of
from ..store.inspect.run_history import RunHistory
from ..store.reads import Parked
from .run import Run

RECHECK = 10.0
NOTICE = ". Until the object, the CRD or the operator changes, the key's timer only looks at the CRD"
_SLOT = "schema-wait"
_ON_REQUEST = ("retry", "asked")


class StillWaiting(Exception):
    """The key keeps the failure of its last run."""


class _Wait(NamedTuple):
    cluster: str
    api_version: str
    kind: str
    schema: str
    inputs: str  # a digest of the controller's revision and the version of the key's object


def begin(run: Run, error: FieldsDropped) -> None:
    kind, key, schema = Kind(error.obj["apiVersion"], error.obj["kind"]), run.key, ""
    with suppress(WireloomError, Parked):
        schema = _schema(run, error.cluster, kind)
    own_kind = run.controller.kind
    own = run.last_seen(key.cluster, own_kind, f"{key.namespace}/{key.name}") if own_kind else None
    run.memo[_SLOT] = " ".join(_Wait(error.cluster, kind.api_version, kind.kind, schema, _inputs(run, own)))


def check(run: Run, obj: Object | None) -> None:
    """Raises StillWaiting unless the object, the schema or the code has changed, or someone has asked."""
    last_failure, note = run.assignment.last_failure, run.assignment.memo.get(_SLOT)
    if not (last_failure and note):
        return
    wait = _Wait(*note.split(" ")[: len(_Wait._fields)])
    cause = RunHistory(run.runtime.store.connection).woken_by(run.assignment.item)
    if wait.inputs == _inputs(run, obj) and cause not in _ON_REQUEST:
        schema = wait.schema
        with suppress(WireloomError, Parked):
            schema = _schema(run, wait.cluster, Kind(wait.api_version, wait.kind))
        if schema == wait.schema:
            raise StillWaiting
    run.memo[_SLOT] = ""


def _inputs(run: Run, obj: Object | None) -> str:
    return digest([run.controller.revision, obj and version_of(obj)])


def _schema(run: Run, cluster: str, kind: Kind) -> str:
    """A digest of the kind's schema. However many keys wait, a process asks once a second."""

    def look(api: KubeApi, _timeout: float) -> str:
        documents = _documents(ref(api), int(time.monotonic()))
        address = documents.get(discovery_path(kind.api_version).lstrip("/"), {}).get("serverRelativeURL")
        return _digest_at(ref(api), address, kind) if address else ""

    return run.call(cluster, look, counted=False)


# These hold a client weakly, so that a removed cluster's credentials and connections can go.
@lru_cache(maxsize=16)
def _documents(client: "ref[KubeApi]", _second: int) -> Object:
    return _openapi(client, "/openapi/v3").get("paths") or {}


@lru_cache(maxsize=64)
def _digest_at(client: "ref[KubeApi]", address: str, kind: Kind) -> str:
    """The address ends in a hash of the document, which also has the group's other kinds."""
    if is_built_in(kind):  # Such a schema is in many pieces, and changes only with the server.
        return digest(address)
    schemas = _openapi(client, address).get("components", {}).get("schemas", {})
    return digest([schema for name, schema in schemas.items() if name.endswith(f".{kind.kind}")])


def _openapi(client: "ref[KubeApi]", path: str) -> Object:
    return api.openapi(path) if (api := client()) else {}
