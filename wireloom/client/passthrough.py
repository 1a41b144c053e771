"""Sending the official client's requests through a backend, so that they are limited like our own."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from http import HTTPStatus

import orjson

from ..kube.http.http1 import Reply
from ..kube.protocol import KubeWriter
from ..kube.raw import JSON, RawRequest, list_reply, name_in
from ..model import nesting, sensitive
from ..model.errors import ApiError, Forbidden, NotFound, Unreachable
from ..model.kinds import Kind
from ..model.objects import Object, is_finished, is_terminating, trimmed
from ..model.patching.managed_fields import creator
from . import payloads
from .backend import ClusterBackend, Written, fetch

_TOKENS = ("spec.token", "status.token")  # in a TokenReview and a TokenRequest
_CONDITION_MESSAGE = re.compile("/status/conditions/[^/]+/message")
_CHANGE_NO_OBJECT = ("proxy", "token")
_LIST_OPTIONS = ("labelSelector", "fieldSelector")


def send(backend: ClusterBackend, request: RawRequest, timeout: float) -> Reply:
    """Raises ApiError for a refusal, and TimeoutError if the caller's own `timeout` has passed."""
    return _Exchange(backend, time.monotonic() + timeout).send(request)


class _Exchange:
    """One request, with the reads that keep the caches abreast of it."""

    def __init__(self, backend: ClusterBackend, deadline: float) -> None:
        self._backend = backend
        self._deadline = deadline

    def send(self, request: RawRequest) -> Reply:
        if request.plural:
            request = self._redacted(self._resolved(request))
        self._hide(request, request.body)
        if not request.may_change_something:
            return self._call(request)
        self._backend.require_namespace(request.namespace, str(request))
        if not (request.kind and request.is_about_objects):
            return self._act(request)
        if request.method == "DELETE" and not request.name:
            return self._delete_each(request.kind, request)
        return self._write(request.kind, request)

    def _resolved(self, request: RawRequest) -> RawRequest:
        kind = self._backend.kind_at(request.api_version, request.plural)
        namespaced = self._backend.resource(kind).namespaced
        if namespaced != bool(request.namespace) and (request.namespace or request.name):
            message = f"{request}: {kind} is {'namespaced' if namespaced else 'cluster-scoped'}"
            raise NotFound(message, code=404, reason="NotFound")
        request = replace(request, kind=kind)
        if request.is_about_objects and (kind.sensitive or request.method != "GET"):
            request = replace(request, accept=JSON)  # We read these replies too.
        if request.method in ("POST", "PUT", "PATCH") and request.subresource != "proxy":
            manager = self._backend.manager
            return request.with_default("fieldManager", manager if request.name else creator(manager))
        return request

    def _redacted(self, request: RawRequest) -> RawRequest:
        """The messages of Events and conditions lose their secrets, as in `event` and `patch_status`."""
        if not (request.body and request.is_about_objects):
            return request
        document, is_changed = request.document, False
        for holder, field in _messages(document, is_event=request.plural == "events"):
            if isinstance(text := holder.get(field), str):
                holder[field] = self._backend.redact(text)
                is_changed |= holder[field] != text
        return replace(request, body=orjson.dumps(document)) if is_changed else request

    def _call(self, request: RawRequest) -> Reply:
        return self._backend.call(lambda api, timeout: self._deliver(api, request, timeout))

    def _deliver(self, api: KubeWriter, request: RawRequest, timeout: float) -> Reply:
        try:
            reply = api.send(request, timeout=min(timeout, self._deadline - time.monotonic()))
        except Unreachable:
            if time.monotonic() >= self._deadline:  # A caller's impatience must not stop all calls there.
                raise TimeoutError from None
            raise
        self._hide(request, reply.body)
        return reply

    def _act(self, request: RawRequest) -> Reply:
        """For a request such as an eviction, whose reply does not show what became of any object."""
        self._backend.require_real_writes(str(request))
        if request.kind and _is_real_eviction(request) and self._backend.limits_deletions:
            self._admit_deletion(request, self._target(request.kind, request))
        reply = self._call(request)
        if request.kind and request.name and request.subresource not in _CHANGE_NO_OBJECT:
            with suppress(Forbidden):  # What we may not read is in no cache.
                self._backend.current(request.kind, request.namespace, request.name, live=True)
        return reply

    def _write(self, kind: Kind, request: RawRequest, before: Object | None = None) -> Reply:
        name = request.object_name
        if request.method == "DELETE" and not before:  # A tombstone needs the version, which a Status lacks.
            before = self._target(kind, request)
            self._admit_deletion(request, before)
        replies: list[Reply] = []

        def write(api: KubeWriter, timeout: float) -> Written:
            replies.append(self._deliver(api, request, timeout))
            obj = _parsed(replies[0].body)
            if isinstance(obj, dict) and obj.get("kind") == kind.kind and name_in(obj):
                is_gone = is_finished(obj) or (request.method == "DELETE" and not is_terminating(obj))
                return Written(trimmed(obj), deleted=is_gone, all_ours=is_gone or request.method == "POST")
            return Written(trimmed(before or _unknown(kind, request)), deleted=True, all_ours=True)

        self._backend.write(kind, f"{request.namespace}/{name}", write)
        return replies[0]

    def _target(self, kind: Kind, request: RawRequest) -> Object | None:
        """The object that a request is to delete, unless that is known to have gone."""
        try:
            return fetch(self._backend, kind, request.namespace, request.name)
        except Forbidden:
            return _unknown(kind, request)

    def _admit_deletion(self, request: RawRequest, obj: Object | None) -> None:
        if obj and request.kind and not self._backend.may_delete(request.kind, obj):
            raise _held(request)

    def _delete_each(self, kind: Kind, request: RawRequest) -> Reply:
        """A server deletes a collection in this way too, but does not say what became of each object."""
        labels, fields = map(request.option, _LIST_OPTIONS)
        resource = self._backend.resource(kind)
        if resource.namespaced and not request.namespace:
            raise ApiError(f"{request}: give a namespace", code=405, reason="MethodNotAllowed")
        items = self._backend.call(
            lambda api, timeout: api.list(
                kind, request.namespace, labels=labels, fields=fields, timeout=timeout
            )
        )
        query = tuple(pair for pair in request.query if pair[0] not in _LIST_OPTIONS)
        admitted = [obj for obj in items if self._backend.may_delete(kind, obj)]
        for obj in admitted:
            one = replace(request, path=f"{request.path}/{name_in(obj)}", name=name_in(obj), query=query)
            try:
                self._write(kind, one, before=obj)
            except ApiError as error:
                if error.reason != "NotFound":
                    raise
        if len(admitted) < len(items):
            raise _held(request)
        self._hide(request, (reply := list_reply(kind, items)).body)
        return reply

    def _hide(self, request: RawRequest, body: bytes | None) -> None:
        """Keep the secrets in the request's body, or in its reply's, out of errors and Events."""
        if not (body and (kind := request.kind)):
            return
        if request.is_review or request.subresource == "token":
            kind = replace(kind, secret_fields=_TOKENS)
        elif not (kind.sensitive and request.is_about_objects):
            return
        match request.document if body is request.body else _parsed(body):
            case {"kind": "Status" | "DeleteOptions"}:
                pass
            case {"items": list(items), "kind": str(name)} if name == f"{kind.kind}List":
                self._backend.hide(
                    [one for obj in items for one in sensitive.payload(obj, kind.secret_fields)]
                )
            case dict() | list() as document:
                payloads.hide(self._backend, kind, document)


def _unknown(kind: Kind, request: RawRequest) -> Object:
    """No cache takes an object that has no version."""
    metadata = {"namespace": request.namespace, "name": request.object_name}
    return {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata}


def _is_real_eviction(request: RawRequest) -> bool:
    if request.subresource != "eviction":
        return False
    match request.document:
        case {"deleteOptions": {"dryRun": [_, *_]}}:
            return False
    return True


def _held(request: RawRequest) -> ApiError:
    """A server refuses an eviction in the same way, when a disruption budget has been used up."""
    message = f"{request}: --max-deletes holds this until `wireloom deletes approve`"
    return ApiError(message, code=HTTPStatus.TOO_MANY_REQUESTS.value, reason="TooManyRequests")


def _messages(value: object, path: str = "", *, is_event: bool) -> Iterator[tuple[Object, str]]:
    """Each dict and field that has an Event's or a condition's message, in an object or any patch."""
    match value:
        case list(steps) if not path:  # a JSON Patch
            for step in (one for one in steps if isinstance(one, dict)):
                if _is_message(target := str(step.get("path")), is_event):
                    yield step, "value"
                elif target.startswith("/status"):
                    yield from _messages(step.get("value"), target, is_event=is_event)
        case list(items):
            for number, item in enumerate(items):
                yield from _messages(item, f"{path}/{number}", is_event=is_event)
        case dict(fields):
            for name, part in fields.items():
                if _is_message(f"{path}/{name}", is_event):
                    yield fields, name
                elif f"{path}/{name}" in ("/status", "/status/conditions"):
                    yield from _messages(part, f"{path}/{name}", is_event=is_event)


def _is_message(path: str, is_event: bool) -> bool:
    return path in ("/message", "/note") if is_event else bool(_CONDITION_MESSAGE.fullmatch(path))


def _parsed(body: bytes) -> object:
    with suppress(orjson.JSONDecodeError):
        return nesting.load(body)
    return None
