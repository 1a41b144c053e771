"""Finding the fields of a mutation that the cluster would drop, as it does without a word to anyone."""

import hashlib
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import orjson

from ...kube.resources import discovery_path, schema_among
from ...manifests.schemas import FREE_FORM
from ...model.builtin_kinds import is_built_in
from ...model.errors import WireloomError
from ...model.kinds import Kind, kind_of
from ...model.objects import Object
from ..background import in_background
from ..sources import Sources

_LIFETIME = 60.0
_LIFETIME_IN_DOUBT = 1.0  # if a schema lacks the kind or a field, since its CRD may just have changed
_PATIENCE = 2.0  # A mutation that reads nothing must work in a cluster that we cannot reach.


class _Schemas(dict[str, Object]):
    """Those of one OpenAPI document, by name. Unlike a plain dict, it can be held weakly."""


@dataclass(frozen=True)
class _Document:
    address: str = ""  # It ends in a hash of the content.
    schemas: _Schemas | None = None


class PrunedFields:
    """Goes by each cluster's OpenAPI, which any account may read. Thread-safe."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._lock = threading.Lock()
        self._fetches: dict[tuple[str, str], tuple[float, Future[_Document]]] = {}  # each with its start
        self._shared = WeakValueDictionary[bytes, _Schemas]()  # Most clusters have the same, of megabytes.

    def added_by(self, cluster: str, before: Object, after: Object, deadline: float) -> list[str]:
        """Their paths. It is empty too if the cluster has not given the kind's schema in time."""
        kind, pruned = kind_of(after), set[str]()
        for lifetime in _LIFETIME, _LIFETIME_IN_DOUBT:
            schemas = self._document(cluster, kind, lifetime, deadline).schemas
            if schemas and (root := schema_among(schemas, kind.api_version, kind.kind)):
                walk = _Walk(schemas, is_built_in(kind))
                if not (pruned := {*walk.pruned(after, root)} - {*walk.pruned(before, root)}):
                    break
        return sorted(pruned)

    def _document(self, cluster: str, kind: Kind, lifetime: float, deadline: float) -> _Document:
        place, now = (cluster, kind.api_version), time.monotonic()
        with self._lock:
            began, fetch = self._fetches.get(place) or (0.0, None)
            if not fetch or (fetch.done() and now - began > lifetime):
                members = self._sources.directory.listing.members
                self._fetches = {key: one for key, one in self._fetches.items() if key[0] in members}
                work = partial(self._fetch, *place, fetch.result() if fetch else _Document())
                began, fetch = self._fetches[place] = now, in_background(work, name="openapi")
        is_there = wait([fetch], min(began + _PATIENCE - now, (deadline - now) / 2)).done
        return fetch.result() if is_there else _Document()

    def _fetch(self, cluster: str, api_version: str, earlier: _Document) -> _Document:
        with suppress(WireloomError, LookupError, TypeError, ValueError):
            api = self._sources.connections.client(self._sources.directory.listing.members[cluster])
            paths = api.openapi("/openapi/v3")["paths"]
            address = paths[discovery_path(api_version).lstrip("/")]["serverRelativeURL"]
            if address != earlier.address:
                schemas = _Schemas(api.openapi(address)["components"]["schemas"])
                content = hashlib.sha256(orjson.dumps(schemas)).digest()
                return _Document(address, self._shared.setdefault(content, schemas))
        return earlier


@dataclass(frozen=True)
class _Walk:
    schemas: _Schemas
    is_built_in: bool  # Then an object with no properties is free-form, where a CRD's would keep nothing.

    def pruned(self, value: Any, schema: Object, path: str = "", *, is_free: bool = False) -> Iterator[str]:
        if reference := schema.get("allOf", [schema])[0].get("$ref"):
            name = reference.rpartition("/")[2]
            walk = _Walk(self.schemas, is_built_in=True)  # A CRD refers only to built-in types.
            yield from walk.pruned(value, self.schemas.get(name, {}), path)
            return
        is_free = is_free or bool(schema.get(FREE_FORM))
        if isinstance(value, list) and "items" in schema:
            for item in value:
                yield from self.pruned(item, schema["items"], f"{path}[]", is_free=is_free)
        elif isinstance(value, dict):
            properties, others = schema.get("properties", {}), schema.get("additionalProperties")
            keeps_all = is_free or others is True or (self.is_built_in and not properties)
            for name, part in value.items():
                below = f"{path}.{name}" if path else name
                if isinstance(inner := properties.get(name, others), dict):
                    yield from self.pruned(part, inner, below)
                elif not (keeps_all or part is None):
                    yield below
