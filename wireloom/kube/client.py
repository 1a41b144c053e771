"""Blocking calls on one API server, in plain JSON."""

import builtins
import re
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import orjson

from ..model.errors import (
    AlreadyExists,
    ApiError,
    Conflict,
    Expired,
    Forbidden,
    NotFound,
    UsageError,
    WireloomError,
)
from ..model.kinds import NAMESPACE, Kind, kind_of
from ..model.objects import Object, StrategicPatch, namespace_manifest
from . import causes, discovery, failures
from .auth.access import Access
from .body_sink import BodySink
from .failures import refusal, status_of
from .http.http1 import Reply
from .http.transport import Request, Transport
from .lists.gathering import GatheredList, PageSink
from .lists.guard import ListGuard
from .raw import RawRequest, Refused
from .resources import PAGE_SIZE, ApiResource, discovery_path, kind_named, with_query

DISCOVERY_LIFETIME = 300.0  # a CRD can gain a status subresource
POD = Kind("v1", "Pod")
_APPLY = "application/apply-patch+yaml"
_PINNING_ATTEMPTS = 10
# The server reads an apply as YAML, which refuses some of these and folds the others as line breaks.
_YAML_UNSAFE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
# A JSON Patch's `test` compares the text of two strings, and the server's own text has these as escapes.
_ESCAPED_BY_GO = re.compile("[<>&\u2028\u2029]")


@dataclass(frozen=True, slots=True)
class _Call:
    """What one call is about, and when it must end."""

    resource: ApiResource
    namespace: str
    name: str
    sensitive: bool
    deadline: float
    is_raw: bool = False

    def __str__(self) -> str:
        namespace = self.namespace if self.resource.namespaced else ""
        return f"{self.resource.kind} {'/'.join(filter(None, (namespace, self.name)))}".rstrip()

    def path(self, subresource: str = "") -> str:
        return self.resource.object_path(self.namespace, self.name, subresource)

    def is_named_in(self, details: Object) -> bool:
        """Whether a 404 is about this object or its namespace. A gateway's may be about the cluster."""
        is_about_namespace = details.get("kind") == "namespaces" and self.resource.namespaced
        name = self.namespace if is_about_namespace else self.name
        return bool(name) and details.get("name") == name


class KubeClient:
    """Reads and writes one cluster's objects, and remembers its discovery. Thread-safe.

    A call's `timeout` covers all of it: credentials, discovery, pages and retries. A credential plugin that
    takes longer goes on, for the next call.
    Errors about a sensitive kind name the object and its faulty fields, and quote no value.
    """

    def __init__(self, access: Access) -> None:
        self.access = access
        self._transport = Transport(access)
        self.authenticator = self._transport.authenticator
        self._resources: dict[tuple[str, str], tuple[ApiResource, float]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close idle connections. Calls in flight finish."""
        self._transport.close()

    def for_streams(self) -> Self:
        return self

    def version(self, *, timeout: float = 30) -> Object:
        """This probes whether the server answers, so `timeout` begins once there are credentials."""
        self.authenticator.log_in(timeout)
        return self._document(Request("GET", "/version"), time.monotonic() + timeout)

    def resource(self, kind: Kind, *, timeout: float = 30) -> ApiResource:
        """Raises NotServed. A miss is never cached, since the CRD may be on its way."""
        now = time.monotonic()
        known = self._resources.get((kind.api_version, kind.kind))
        if known and now < known[1]:
            return known[0]
        resource = discovery.once_settled(lambda: self._discover(kind, now + timeout), now + timeout)
        self._resources[kind.api_version, kind.kind] = (resource, now + DISCOVERY_LIFETIME)
        return resource

    def kind_at(self, api_version: str, plural: str, *, timeout: float = 30) -> Kind:
        """The kind that a URL's path names. Raises NotServed."""
        now = time.monotonic()
        for known, expiry in builtins.list(self._resources.values()):
            if (known.api_version, known.plural) == (api_version, plural) and now < expiry:
                return Kind(api_version, known.kind)
        wanted = Kind(api_version, plural)
        document = discovery.once_settled(lambda: self._discovery(wanted, now + timeout), now + timeout)
        kind = kind_named(wanted, document, self.access.server)
        resource = ApiResource.from_discovery(kind, document, self.access.server)
        self._resources[api_version, kind.kind] = (resource, now + DISCOVERY_LIFETIME)
        return kind

    def send(self, request: RawRequest, *, timeout: float = 30) -> Reply:
        """The reply as it came. A refusal raises Refused, or another ApiError if it cannot be passed on."""
        with closing(BodySink(str(request), "a reply", "ask for less, as with limit=")) as sink:
            http = replace(request.for_transport(), sink=sink)
            if request.kind and request.is_about_objects:
                call = self._begin(request.kind, request.namespace, request.name, timeout)
                reply = self._send(replace(call, is_raw=True), http)
            elif not (reply := self._transport.send(http, time.monotonic() + timeout)).ok:
                raise Refused(request, reply)
            return replace(reply, body=bytes(sink.data))

    def get(self, kind: Kind, namespace: str, name: str, *, timeout: float = 30) -> Object:
        call = self._begin(kind, namespace, name, timeout)
        try:
            return self._decode(self._send(call, Request("GET", call.path())))
        except Forbidden:
            if not (call.resource.namespaced and self.lacks_namespace(namespace, call.deadline)):
                raise
        raise NotFound(f"{call}: its namespace does not exist", code=404, reason="NotFound")

    def lacks_namespace(self, namespace: str, deadline: float) -> bool:
        """Whether the namespace is known not to exist. A read there gets 403, as our Role went with it."""
        try:
            if namespace:
                self.get(NAMESPACE, "", namespace, timeout=deadline - time.monotonic())
        except WireloomError as error:
            return isinstance(error, NotFound)
        return False

    def list(
        self,
        kind: Kind,
        namespace: str = "",
        *,
        labels: str = "",
        fields: str = "",
        limit: int = 0,
        timeout: float = 30,
    ) -> builtins.list[Object]:
        """Every match as of one moment, or the first `limit`. The narrowing of `kind` is not applied."""
        call = self._begin(kind, namespace, "", timeout)
        try:
            return [call.resource.typed(item) for item in self._gather(call, labels, fields, limit)]
        except Forbidden:
            if not (call.resource.namespaced and self.lacks_namespace(namespace, call.deadline)):
                raise
            return []

    def _gather(self, call: _Call, labels: str, fields: str, limit: int) -> builtins.list[Object]:
        path = call.resource.collection_path(call.namespace)
        query = {"labelSelector": labels, "fieldSelector": fields, "limit": str(limit or PAGE_SIZE)}
        guard = ListGuard()
        with closing(GatheredList(str(call))) as gathered:
            while True:
                try:
                    with closing(PageSink(gathered, guard, self.access.server)) as sink:
                        self._send(call, Request("GET", with_query(path, query), sink=sink))
                        query["continue"] = sink.finish()
                except Expired:
                    if not (query.get("continue") and query["limit"]):
                        raise
                    # A list in one piece has no token that could expire again.
                    query |= {"limit": "", "continue": ""}
                    gathered.start_over()
                    guard = ListGuard()
                    continue
                if not query["continue"] or 0 < limit <= guard.count:
                    return gathered.objects()

    def create(
        self,
        obj: Object,
        *,
        manager: str,
        dry_run: bool = False,
        strict: bool = False,
        sensitive: bool = False,
        timeout: float = 30,
    ) -> Object:
        """With `strict` the server refuses a field that it does not know, and otherwise drops it."""
        call = self._begin_with(obj, sensitive, timeout)
        options = _write_options(manager, dry_run) | {"fieldValidation": "Strict" if strict else ""}
        path = with_query(call.resource.create_path(call.namespace), options)
        return self._decode(self._send(call, Request("POST", path, _encode(obj, call))))

    def create_with_namespace(self, obj: Object, *, manager: str, timeout: float = 30) -> Object:
        """The namespace is created only after a 404, since few users may read or create namespaces."""
        with suppress(NotFound):
            return self.create(obj, manager=manager, timeout=timeout)
        with suppress(AlreadyExists):
            self.create(namespace_manifest(obj["metadata"]["namespace"]), manager=manager, timeout=timeout)
        return self.create(obj, manager=manager, timeout=timeout)

    def post(self, path: str, spec: Object) -> Reply:
        """For a request that is answered and not stored, such as a TokenRequest. A refusal is not raised."""
        return self._transport.send(
            Request("POST", path, orjson.dumps({"spec": spec})), time.monotonic() + 30
        )

    def apply(
        self,
        obj: Object,
        *,
        manager: str,
        force: bool = False,
        subresource: str = "",
        dry_run: bool = False,
        sensitive: bool = False,
        timeout: float = 30,
    ) -> tuple[Object, bool]:
        """Server-side apply: the result, and whether it was created. A `metadata.uid` is a precondition."""
        call = self._begin_with(obj, sensitive, timeout)
        options = _write_options(manager, dry_run) | {"force": "true" if force else ""}
        reply = self._patch(call, obj, _APPLY, subresource, options)
        return self._decode(reply), reply.code == 201

    def patch(
        self,
        kind: Kind,
        namespace: str,
        name: str,
        patch: Object | builtins.list[Any],
        *,
        manager: str,
        subresource: str = "",
        dry_run: bool = False,
        dropped: set[str] | None = None,
        timeout: float = 30,
    ) -> Object:
        """A dict is a merge patch and a list a JSON patch. Setting `metadata.uid` makes it a precondition.

        On a custom kind's subresource, a UID without a `resourceVersion` costs a read, here as in `apply`.
        `dropped` is given the path of each field that the server does not know.
        """
        call = self._begin(kind, namespace, name, timeout)
        merge = "strategic-merge" if isinstance(patch, StrategicPatch) else "merge"
        content_type = f"application/{merge if isinstance(patch, dict) else 'json'}-patch+json"
        reply = self._patch(call, patch, content_type, subresource, _write_options(manager, dry_run))
        if dropped is not None:
            dropped.update(*(causes.unknown_fields(causes.warning_text(one)) for one in reply.warnings))
        return self._decode(reply)

    def delete(
        self,
        kind: Kind,
        namespace: str,
        name: str,
        *,
        uid: str = "",
        version: str = "",
        propagation: str = "Background",
        dry_run: bool = False,
        timeout: float = 30,
    ) -> Object | None:
        """The object as the server last had it, or None if it answered with a Status."""
        call = self._begin(kind, namespace, name, timeout)
        options = {
            "propagationPolicy": propagation,
            "preconditions": {"uid": uid or None, "resourceVersion": version or None},
            "dryRun": ["All"] if dry_run else None,
        }
        answer = self._decode(self._send(call, Request("DELETE", call.path(), orjson.dumps(options))))
        return None if (answer.get("apiVersion"), answer.get("kind")) == ("v1", "Status") else answer

    def log(
        self,
        namespace: str,
        name: str,
        *,
        container: str = "",
        tail_lines: int | None = None,
        previous: bool = False,
        timeout: float = 30,
    ) -> str:
        call = self._begin(POD, namespace, name, timeout)
        query = {
            "container": container,
            "tailLines": "" if tail_lines is None else str(tail_lines),
            "previous": "true" if previous else "",
        }
        path = with_query(call.path("log"), query)
        with closing(BodySink(str(call), "a log", "ask for less with tail_lines")) as sink:
            self._send(call, Request("GET", path, accept="application/json, */*", sink=sink))
            return sink.data.decode(errors="replace")

    def openapi(self, path: str, *, timeout: float = 30) -> Object:
        """A document at or below /openapi/v3."""
        return self._document(Request("GET", path), time.monotonic() + timeout)

    def _document(self, request: Request, deadline: float) -> Object:
        """Fetch a document that every API server has."""
        reply = self._transport.send(request, deadline)
        if reply.code == 404:
            raise discovery.no_discovery(self.access.server)
        if not reply.ok:
            raise refusal(status_of(reply.code, reply.body), self.access.server)
        return self._decode(reply)

    def _discover(self, kind: Kind, deadline: float) -> ApiResource:
        return ApiResource.from_discovery(kind, self._discovery(kind, deadline), self.access.server)

    def _discovery(self, kind: Kind, deadline: float) -> Object:
        reply = self._transport.send(Request("GET", discovery_path(kind.api_version)), deadline)
        if reply.code == 404:
            raise self._explain_missing_version(kind, deadline)
        if not reply.ok:
            raise refusal(status_of(reply.code, reply.body), f"discovery of {kind}")
        return self._decode(reply)

    def _explain_missing_version(self, kind: Kind, deadline: float) -> WireloomError:
        for accept in discovery.ROOT_FORMATS:
            root = self._document(Request("GET", discovery.root_path(kind), accept=accept), deadline)
            if discovery.leaves_out(root, kind, self.access.server):
                return failures.not_served(kind)
        return discovery.stray_404(kind)

    def _discover_again(self, call: _Call) -> ApiResource:
        kind = Kind(call.resource.api_version, call.resource.kind)
        self._resources.pop((kind.api_version, kind.kind), None)
        return self.resource(kind, timeout=call.deadline - time.monotonic())

    def _begin(self, kind: Kind, namespace: str, name: str, timeout: float, sensitive: bool = False) -> _Call:
        deadline = time.monotonic() + timeout
        resource = self.resource(kind, timeout=timeout)
        return _Call(resource, namespace, name, sensitive or kind.sensitive, deadline)

    def _begin_with(self, obj: Object, sensitive: bool, timeout: float) -> _Call:
        kind, metadata = kind_of(obj), obj.get("metadata")
        if not isinstance(metadata, dict):
            raise UsageError(f"the {kind.kind} needs a metadata dict with its name")
        namespace, name = metadata.get("namespace") or "", metadata.get("name") or ""
        return self._begin(kind, namespace, name, timeout, sensitive)

    def _patch(
        self, call: _Call, body: Any, content_type: str, subresource: str, options: dict[str, str]
    ) -> Reply:
        path, uid = with_query(call.path(subresource), options), _pin(body, "uid")
        if subresource == "status" and not call.resource.has_status:
            self._require_status(call)

        def send(content: Any) -> Reply:
            data = _encode(content, call)
            if content_type == _APPLY:
                data = _yaml_safe(data)
            elif isinstance(content, list):
                data = _escaped(data, _ESCAPED_BY_GO)
            return self._send(call, Request("PATCH", path, data, content_type), pinned=bool(uid))

        may_be_custom = "." in call.resource.api_version  # as every CRD's group has a dot
        if uid and subresource and may_be_custom and not _pin(body, "resourceVersion"):
            return self._send_pinned(call, body, send)
        return send(body)

    def _require_status(self, call: _Call) -> None:
        """Without this, the server's 404 would say that the object is gone."""
        if not self._discover_again(call).has_status:
            raise failures.no_status(call.resource)

    def _send_pinned(self, call: _Call, body: Any, send: Callable[[Any], Reply]) -> Reply:
        """A custom kind's subresources ignore the UID in a patch, so pin that object's resourceVersion."""
        version = self._version_of_pinned(call, body)
        for _ in range(_PINNING_ATTEMPTS):
            try:
                return send(_with_version(body, version))
            except Conflict:
                tried, version = version, self._version_of_pinned(call, body)
                if version == tried:  # the conflict is about something else
                    raise
        raise Conflict(f"{call} keeps changing: try again later", code=409, reason="Conflict")

    def _version_of_pinned(self, call: _Call, body: Any) -> str:
        metadata = self._decode(self._send(call, Request("GET", call.path()), pinned=True))["metadata"]
        if metadata.get("uid") != _pin(body, "uid"):
            raise failures.replaced(call)
        return str(metadata["resourceVersion"])

    def _send(self, call: _Call, request: Request, *, pinned: bool = False) -> Reply:
        return discovery.once_settled(lambda: self._send_once(call, request, pinned), call.deadline)

    def _send_once(self, call: _Call, request: Request, pinned: bool) -> Reply:
        # A server hangs up in the middle of an oversized request, which looks like an outage.
        if (size := len(request.body or b"")) > failures.LARGEST_REQUEST:
            raise failures.too_large(str(call), size)
        reply = self._transport.send(request, call.deadline)
        for warning in reply.warnings:
            failures.report_warning(str(call.resource), warning, sensitive=call.sensitive)
        if reply.ok:
            return reply
        if failures.is_too_large_to_store(status := status_of(reply.code, reply.body)):
            raise failures.too_large(str(call), size)
        error = self._error(call, status, pinned)
        if call.is_raw and not (call.sensitive or isinstance(error, discovery.StrayNotFound)):
            raise Refused(call, reply)
        raise error

    def _error(self, call: _Call, status: Object, pinned: bool) -> ApiError:
        details = status.get("details") or {}
        if status["code"] == 404 and not call.is_named_in(details):
            self._discover_again(call)  # This raises if the kind has gone, or if the server is out of reach.
            if not details.get("name"):
                return discovery.stray_404(call)
            return refusal(status, str(call), sensitive=call.sensitive, meaning=ApiError)
        other_uid = any(cause.get("field") == "metadata.uid" for cause in details.get("causes") or ())
        is_replaced = pinned and (status["code"] == 404 or other_uid)
        return refusal(status, str(call), sensitive=call.sensitive, meaning=Conflict if is_replaced else None)

    def _decode(self, reply: Reply) -> Object:
        return failures.decode(reply.body, self.access.server)


def _write_options(manager: str, dry_run: bool) -> dict[str, str]:
    return {"fieldManager": manager, "dryRun": "All" if dry_run else ""}


def _pin(body: Any, field: str) -> str:
    """The value that a patch gives to a field of the metadata, which makes it a precondition."""
    if isinstance(body, list):
        steps = (step for step in body if isinstance(step, dict) and step.get("op") == "replace")
        values = (step.get("value") for step in steps if step.get("path") == f"/metadata/{field}")
        return next(values, None) or ""
    metadata = body.get("metadata") if isinstance(body, dict) else None
    return metadata.get(field) or "" if isinstance(metadata, dict) else ""


def _with_version(body: Any, version: str) -> Any:
    if isinstance(body, list):
        return [{"op": "replace", "path": "/metadata/resourceVersion", "value": version}, *body]
    return {**body, "metadata": {**body["metadata"], "resourceVersion": version}}


def _yaml_safe(data: bytes) -> bytes:
    if data.isascii() and b"\x7f" not in data:
        return data
    return _escaped(data, _YAML_UNSAFE)


def _escaped(data: bytes, characters: re.Pattern[str]) -> bytes:
    return characters.sub(lambda found: f"\\u{ord(found[0]):04x}", data.decode()).encode()


def _encode(body: Any, call: _Call) -> bytes:
    try:
        return orjson.dumps(body)
    except orjson.JSONEncodeError as error:  # its text names a type, never a value
        problem = str(error)
    raise UsageError(f"{call} cannot be sent as JSON: {problem}")
