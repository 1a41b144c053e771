"""Carrying out a RawRequest with a client's own calls, for the clients of `plan` and `--read-only`."""

from typing import Any

from ..model.errors import UsageError
from ..model.kinds import Kind
from ..model.objects import Object, StrategicPatch, trimmed
from ..model.patching.edits import difference
from .http.http1 import Reply
from .protocol import KubeApi, KubeWriter
from .raw import RawRequest, json_reply, list_reply

_KEPT_BY_UPDATE = ("uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp")


def read(api: KubeApi, kind: Kind, request: RawRequest, timeout: float) -> Reply:
    """A list comes in one page."""
    if request.name:
        return json_reply(api.get(kind, request.namespace, request.name, timeout=timeout))
    labels, fields = request.option("labelSelector"), request.option("fieldSelector")
    items = api.list(kind, request.namespace, labels=labels, fields=fields, timeout=timeout)
    return list_reply(kind, items)


def write(api: KubeWriter, kind: Kind, request: RawRequest, timeout: float) -> Reply:
    where, body = (kind, request.namespace, request.name), request.document
    options: dict[str, Any] = {"manager": request.option("fieldManager"), "timeout": timeout}
    if request.method == "POST":
        strict = request.option("fieldValidation") == "Strict"
        created = api.create(_manifest(kind, request), strict=strict, sensitive=kind.sensitive, **options)
        return json_reply(created, 201)
    if request.method == "DELETE":
        return _delete(api, kind, request, timeout)
    if request.subresource:
        options["subresource"] = request.subresource
    if request.method == "PUT":
        current = trimmed(api.get(*where, timeout=timeout))
        body = _replacing(current, trimmed(_manifest(kind, request)), request.subresource)
    elif "apply-patch" in request.content_type:
        force = request.has_flag("force")
        obj, is_new = api.apply(_manifest(kind, request), force=force, sensitive=kind.sensitive, **options)
        return json_reply(obj, 201 if is_new else 200)
    elif "strategic-merge-patch" in request.content_type:
        body = StrategicPatch(body)
    return json_reply(api.patch(*where, body, **options))


def _manifest(kind: Kind, request: RawRequest) -> Object:
    """The body, with what a server would take from the path."""
    if not isinstance(body := request.document, dict):
        raise UsageError(f"the body of {request} must be an object")
    place = {"namespace": request.namespace, "name": request.name}
    metadata = {field: value for field, value in place.items() if value} | (body.get("metadata") or {})
    return body | {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata}


def _replacing(current: Object, new: Object, subresource: str) -> Object:
    """The merge patch that does what an update does. A stale version stays in it, and so is a conflict."""
    kept = {field: current["metadata"][field] for field in _KEPT_BY_UPDATE if field in current["metadata"]}
    if subresource:
        pins = {field: value for field, value in new["metadata"].items() if field in kept}
        new = current | {"metadata": current["metadata"] | pins, "status": new.get("status")}
    status = {"status": current["status"]} if "status" in current else {}
    return difference(current, status | new | {"metadata": kept | new["metadata"]})


def _delete(api: KubeWriter, kind: Kind, request: RawRequest, timeout: float) -> Reply:
    """It answers with the object, since for some kinds the official client cannot read a Status."""
    before = api.get(kind, request.namespace, request.name, timeout=timeout)
    options: Object = request.document if request.body else dict(request.query)
    pins = options.get("preconditions") or {}
    left = api.delete(
        kind,
        request.namespace,
        request.name,
        uid=pins.get("uid") or "",
        version=pins.get("resourceVersion") or "",
        propagation=options.get("propagationPolicy") or "Background",
        timeout=timeout,
    )
    return json_reply(left or before)
