"""Noting each write that runs make."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import orjson

from ..kube.http.http1 import Reply
from ..kube.protocol import KubeApi
from ..kube.raw import RawRequest
from ..model.errors import ApiError
from ..model.kinds import Kind, kind_of
from ..model.objects import Object, Patch, version_of
from ..reconcile.runtime import Clients
from ..store.membership.registry import Member

_LONGEST_BODY = 300


class RecordingClients:
    """The runtime's clients, each wrapped so that `writes` gets a line for every write that succeeds."""

    def __init__(self, clients: Clients, guarded: Callable[[Kind], Kind]) -> None:
        self._clients = clients
        self._guarded = guarded
        self.writes: list[str] = []

    def labels_now(self, member: Member) -> Mapping[str, str]:
        return self._clients.labels_now(member)

    def client(self, member: Member) -> KubeApi:
        return _RecordingClient(self._clients.client(member), partial(self._note, member.name))

    def _note(self, cluster: str, verb: str, kind: Kind, place: str, body: Any, options: Object) -> None:
        if options.get("dry_run"):
            return
        part = f"{options['subresource']} of " if options.get("subresource") else ""
        line = f"{verb} {part}{kind.kind} {cluster}/{place}"
        if body and not self._guarded(kind).sensitive:
            line += f": {orjson.dumps(_telling(body)).decode()[:_LONGEST_BODY]}"
        self.writes.append(line)


class _RecordingClient:
    """A `KubeApi` that passes every request on, and calls `note` after each write."""

    def __init__(self, api: KubeApi, note: Callable[[str, Kind, str, Any, Object], None]) -> None:
        self._api = api
        self._note = note
        self.get, self.list, self.log = api.get, api.list, api.log
        self.resource, self.openapi, self.for_streams = api.resource, api.openapi, api.for_streams
        self.kind_at = api.kind_at

    def create(self, obj: Object, **options: Any) -> Object:
        result = self._api.create(obj, **options)
        self._note("create", kind_of(obj), _place(obj), obj, options)
        return result

    def apply(self, obj: Object, **options: Any) -> tuple[Object, bool]:
        result = self._api.apply(obj, **options)
        self._note("apply", kind_of(obj), _place(obj), obj, options)
        return result

    def patch(self, kind: Kind, namespace: str, name: str, patch: Patch, **options: Any) -> Object:
        result = self._api.patch(kind, namespace, name, patch, **options)
        self._note("patch", kind, f"{namespace}/{name}", patch, options)
        return result

    def delete(self, kind: Kind, namespace: str, name: str, **options: Any) -> Object | None:
        result = self._api.delete(kind, namespace, name, **options)
        self._note("delete", kind, f"{namespace}/{name}", None, options)
        return result

    def send(self, request: RawRequest, **options: Any) -> Reply:
        """The official client skips no needless write, so one that changes nothing is not noted."""
        if not ((kind := request.kind) and request.may_change_something):
            return self._api.send(request, **options)
        before = self._version(kind, request)
        reply = self._api.send(request, **options)
        if not before or before != self._version(kind, request):
            body = request.document if request.is_about_objects else None
            place = f"{request.namespace}/{request.object_name}"
            self._note(request.method, kind, place, body, {"subresource": request.subresource})
        return reply

    def _version(self, kind: Kind, request: RawRequest) -> str:
        with suppress(ApiError):
            return request.name and version_of(self._api.get(kind, request.namespace, request.name))
        return ""


def _place(obj: Object) -> str:
    metadata = obj["metadata"]
    return f"{metadata.get('namespace', '')}/{metadata.get('name') or metadata.get('generateName')}"


def _telling(body: Any) -> Any:
    """Without what only says which object is meant."""
    if not isinstance(body, dict):
        return body
    metadata = body.get("metadata") or {}
    said = {part: metadata[part] for part in ("labels", "annotations", "finalizers") if part in metadata}
    rest = {part: body[part] for part in body if part not in ("apiVersion", "kind", "metadata")}
    return rest | ({"metadata": said} if said else {})
