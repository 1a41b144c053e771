"""A cluster's client for a plan: each write is a server-side dry run, and later calls see its result.

The server knows nothing of earlier dry runs. So a second change to an object is worked out here, and
the server is asked about the sum. Changes to an object that the plan itself created go unchecked.
"""

import builtins
import copy
import itertools
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

from ..client.apply import after_hand_over
from ..kube import emulation
from ..kube.client import KubeClient
from ..kube.http.http1 import Reply
from ..kube.raw import RawRequest
from ..kube.resources import ApiResource
from ..model import selectors, sensitive
from ..model.errors import AlreadyExists, Conflict, NotFound, NotServed, UsageError
from ..model.events import EVENT
from ..model.kinds import CRD, Kind, kind_of, same_type
from ..model.objects import Object, Patch, StrategicPatch, is_finished, is_terminating, timestamp, trimmed
from ..model.patching.edits import as_created, cut_to, difference, patched

_DRY: dict[str, Any] = {"dry_run": True}
_NEWER_THAN_ANY = 10**20  # Planned versions start here, so that the caches accept them as newer.
_SERVER_FIELDS = ("uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp")


class ServerDryRunClient(KubeClient):
    """It cannot store anything."""

    def create(self, *args: Any, **options: Any) -> Object:
        return super().create(*args, **options | _DRY)

    def apply(self, *args: Any, **options: Any) -> tuple[Object, bool]:
        return super().apply(*args, **options | _DRY)

    def patch(self, *args: Any, **options: Any) -> Object:
        return super().patch(*args, **options | _DRY)

    def delete(self, *args: Any, **options: Any) -> Object | None:
        return super().delete(*args, **options | _DRY)

    def send(self, request: RawRequest, **options: Any) -> Reply:
        if request.may_change_something:
            raise UsageError(f"a plan allows no {request}")
        return super().send(request, **options)


class _Place(NamedTuple):
    api_version: str
    kind: str
    namespace: str
    name: str


class DryRunClient:
    """The `KubeApi` of a plan. `secrets` gathers the values of the sensitive objects that pass through."""

    def __init__(self, api: ServerDryRunClient, guarded: Callable[[Kind], Kind], secrets: set[str]) -> None:
        self._api = api
        self._guarded = guarded
        self._secrets = secrets
        self._stored: dict[_Place, Object | None] = {}
        self._planned: dict[_Place, Object | None] = {}
        # Each object's managedFields after a planned hand-over.
        self._handed_over: dict[_Place, builtins.list[Object]] = {}
        self._versions = itertools.count(_NEWER_THAN_ANY)
        self.log, self.openapi, self.kind_at = api.log, api.openapi, api.kind_at

    def resource(self, kind: Kind, *, timeout: float = 30) -> ApiResource:
        """A kind counts as served once the plan has its CRD."""
        try:
            return self._api.resource(kind, timeout=timeout)
        except NotServed:
            for obj in filter(None, self._planned.values()):
                if same_type(kind_of(obj), CRD) and (planned := ApiResource.from_crd(kind, obj)):
                    return planned
            raise

    def for_streams(self) -> KubeClient:
        raise UsageError("a plan cannot exec or forward a port, since neither has a dry run")

    def through(self, api: ServerDryRunClient) -> "DryRunClient":
        """The same planned changes, with other credentials for the same server."""
        other = DryRunClient(api, self._guarded, self._secrets)
        other._stored, other._planned, other._versions = self._stored, self._planned, self._versions
        return other

    def changes(self) -> Iterator[tuple[Object | None, Object | None]]:
        """Each touched object as it is, and as it would be."""
        return ((self._stored[place], self._planned[place]) for place in sorted(self._planned))

    def send(self, request: RawRequest, *, timeout: float = 30) -> Reply:
        if request.kind and request.is_about_objects:
            if request.method == "GET":
                return emulation.read(self, request.kind, request, timeout)
            if request.may_change_something:
                return emulation.write(self, request.kind, request, timeout)
        return self._api.send(request, timeout=timeout)

    def get(self, kind: Kind, namespace: str, name: str, *, timeout: float = 30) -> Object:
        if (place := self._place(kind, namespace, name)) in self._planned:
            return copy.deepcopy(self._existing(place))
        with suppress(NotServed):  # `_place` has raised that, unless the plan has the CRD.
            return self._noted(self._api.get(kind, namespace, name, timeout=timeout))
        raise NotFound(f"{kind.kind} {name} would not exist yet", code=404, reason="NotFound")

    def list(
        self, kind: Kind, namespace: str = "", *, labels: str = "", fields: str = "", **options: Any
    ) -> builtins.list[Object]:
        try:
            live = self._api.list(kind, namespace, labels=labels, fields=fields, **options)
        except NotServed:
            self.resource(kind)  # This raises too, unless the plan has the CRD.
            live = []
        return [self._noted(obj) for obj in live if self._place_of(obj) not in self._planned] + [
            copy.deepcopy(obj)
            for place, obj in self._planned.items()
            if obj and same_type(kind, kind_of(obj))
            if not (namespace and place.namespace) or namespace == place.namespace
            if selectors.labels_match(labels, obj["metadata"].get("labels"))
            if selectors.fields_match(fields, obj)
        ]

    def create(self, obj: Object, **options: Any) -> Object:
        if same_type(kind_of(obj), EVENT):  # A plan leaves out Events, which change nothing.
            return as_created(obj)
        if self._planned.get(place := self._place_of(obj)):
            raise AlreadyExists(f"{place.kind} {place.name} already exists", code=409, reason="AlreadyExists")
        return self._plan(self._new(obj, lambda: self._api.create(obj, **options)), stored=None)

    def apply(self, obj: Object, *, dry_run: bool = False, **options: Any) -> tuple[Object, bool]:
        place, body = self._place_of(obj), _without(obj, "uid", "resourceVersion")
        if place not in self._planned:
            before = self._fetch(place)
            result = self._new(obj, lambda: self._api.apply(obj, **options)[0])
            if before and (entries := self._handed_over.pop(place, None)):
                kind = self._guarded(kind_of(obj))
                result = after_hand_over(self._api, kind, before, result, entries, options["manager"])
        elif (before := self._planned[place]) is None:
            create = {name: options[name] for name in options.keys() - {"force", "subresource"}}
            result = self._new(body, lambda: self._api.create(body, **create))
        else:
            _check_pins(before, obj["metadata"])
            result = patched(before, body)
            if stored := self._stored_form(place):
                answer = trimmed(self._api.apply(body, **options)[0])
                result = patched(patched(before, difference(stored, answer)), cut_to(answer, body))
            result = self._revised(before, result, "")
        return result if dry_run else self._plan(result, stored=before), before is None

    def patch(
        self, kind: Kind, namespace: str, name: str, patch: Patch, *, subresource: str = "", **options: Any
    ) -> Object:
        def ask(patch: Patch) -> Object:
            return self._api.patch(kind, namespace, name, patch, subresource=subresource, **options)

        if options.get("dry_run"):
            return ask(patch)
        if (place := self._place(kind, namespace, name)) not in self._planned:
            answer = ask(patch)
            if isinstance(patch, dict) and "managedFields" in (patch.get("metadata") or ()):
                self._handed_over[place] = answer["metadata"].get("managedFields", [])
            return self._plan(answer, stored=self._fetch(place))
        before, stored = self._existing(place), self._stored_form(place)
        result = patched(before, patch)
        _check_pins(before, result["metadata"])
        if stored and isinstance(patch, StrategicPatch):  # Only the server knows how its lists merge.
            answer = trimmed(ask(StrategicPatch(_without(patch, *_SERVER_FIELDS))))
            result = patched(patched(result, difference(stored, answer)), cut_to(answer, patch))
        if stored:
            result = trimmed(ask(_without(difference(stored, result), *_SERVER_FIELDS)))
        return self._plan(self._revised(before, result, subresource), stored=stored)

    def delete(
        self, kind: Kind, namespace: str, name: str, *, uid: str = "", version: str = "", **options: Any
    ) -> Object | None:
        if (place := self._place(kind, namespace, name)) not in self._planned:
            left = self._api.delete(kind, namespace, name, uid=uid, version=version, **options)
            self._stored[place] = self._fetch(place)
        else:
            _check_pins(left := self._existing(place), {"uid": uid, "resourceVersion": version})
            if self._stored_form(place):
                self._api.delete(kind, namespace, name, **options)
            left = patched(left, {"metadata": {"deletionTimestamp": _now()}})
        if left and is_terminating(left):
            return self._plan(left, stored=self._stored[place])
        self._planned[place] = None
        return None

    def _plan(self, obj: Object, *, stored: Object | None) -> Object:
        """Keep the result of a write. `stored` counts only if it is the first to that object."""
        place, obj = self._place_of(obj), self._noted(trimmed(obj))
        before = self._planned.get(place, stored)
        if before and _without(before, "resourceVersion") == _without(obj, "resourceVersion"):
            return copy.deepcopy(before)
        obj["metadata"]["resourceVersion"] = str(next(self._versions))
        self._stored.setdefault(place, stored)
        self._planned[place] = None if is_finished(obj) else copy.deepcopy(obj)
        return obj

    def _new(self, obj: Object, ask: Callable[[], Object]) -> Object:
        """The server's answer, unless it refuses only because it knows nothing of the plan."""
        place = self._place_of(obj)
        try:
            return ask()
        except AlreadyExists:
            if place not in self._planned:
                raise
        except NotFound:
            if not self._planned.get(_Place("v1", "Namespace", "", place.namespace)):
                raise
        except NotServed:
            self.resource(kind_of(obj))  # This raises too, unless the plan has the CRD.
        return as_created(obj)

    def _revised(self, before: Object, result: Object, subresource: str) -> Object:
        """As much of `result` as a server would take from that write."""
        if subresource:
            return _with_part(before, "status", result)
        if self.resource(kind_of(before)).has_status:
            result = _with_part(result, "status", before)
        metadata = {name: before["metadata"].get(name) for name in _SERVER_FIELDS}
        if metadata["generation"] and difference(before, result).keys() - {"metadata"}:
            metadata["generation"] += 1
        return patched(result, {"metadata": metadata})

    def _existing(self, place: _Place) -> Object:
        if not (obj := self._planned[place]):
            raise NotFound(f"{place.kind} {place.name} would have been deleted", code=404, reason="NotFound")
        return obj

    def _stored_form(self, place: _Place) -> Object | None:
        """None if the planned object is one that the plan has created."""
        stored, uid = self._stored[place], self._existing(place)["metadata"]["uid"]
        return stored if stored and stored["metadata"]["uid"] == uid else None

    def _fetch(self, place: _Place) -> Object | None:
        with suppress(NotFound, NotServed):
            kind = self._guarded(Kind(place.api_version, place.kind))
            return self._noted(trimmed(self._api.get(kind, place.namespace, place.name)))
        return None

    def _noted(self, obj: Object) -> Object:
        if (kind := self._guarded(kind_of(obj))).sensitive:
            self._secrets.update(sensitive.payload(obj, kind.secret_fields))
        return obj

    def _place(self, kind: Kind, namespace: str, name: str) -> _Place:
        return _Place(kind.api_version, kind.kind, namespace if self.resource(kind).namespaced else "", name)

    def _place_of(self, obj: Object) -> _Place:
        metadata = obj["metadata"]
        return self._place(kind_of(obj), metadata.get("namespace") or "", metadata.get("name") or "")


def _check_pins(obj: Object, pins: Object) -> None:
    metadata = obj["metadata"]
    if any(pins.get(name) not in (None, "", metadata[name]) for name in ("uid", "resourceVersion")):
        raise Conflict(f"{obj['kind']} {metadata['name']} would have changed", code=409, reason="Conflict")


def _without(obj: Object, *fields: str) -> Object:
    return obj | {"metadata": {n: value for n, value in obj.get("metadata", {}).items() if n not in fields}}


def _with_part(obj: Object, part: str, source: Object) -> Object:
    rest = {name: value for name, value in obj.items() if name != part}
    return copy.deepcopy(rest | ({part: source[part]} if part in source else {}))


def _now() -> str:
    return timestamp(datetime.now(UTC))
