"""The writes of a read-only run: logged, worked out here and sent nowhere.

A server-side dry run would need the right to write, so the results lack the server's defaults and checks.
"""

from collections.abc import Callable
from typing import Any

import structlog

from ..kube import emulation
from ..kube.client import KubeClient
from ..kube.http.http1 import Reply
from ..kube.http.transport import Request
from ..kube.raw import RawRequest
from ..model.errors import AlreadyExists, NotFound
from ..model.kinds import Kind
from ..model.objects import Object, Patch, name_of
from ..model.patching.edits import as_created, difference, patched
from .scope import NotWritten

log = structlog.get_logger()


class ReadOnlyClient:
    """The `KubeWriter` of one write, which sends nothing. `current` finds an object by namespace and name."""

    def __init__(self, cluster: str, kind: Kind, current: Callable[[str, str], Object | None]) -> None:
        self._cluster = cluster
        self._kind = kind
        self._current = current
        self.changed = False

    def get(self, kind: Kind, namespace: str, name: str, **_: Any) -> Object:
        return self._existing(namespace, name)

    def create(self, obj: Object, **_: Any) -> Object:
        metadata = obj["metadata"]
        if metadata.get("name") and self._like(obj):
            message = f"{self._kind.kind} {metadata['name']} already exists"
            raise AlreadyExists(message, code=409, reason="AlreadyExists")
        self._tell("create", result := patched(as_created(obj), {"metadata": {"resourceVersion": "0"}}))
        return result

    def apply(self, obj: Object, **_: Any) -> tuple[Object, bool]:
        if not (before := self._like(obj)):
            return self.create(obj), True
        return self._change(before, obj), False

    def patch(self, kind: Kind, namespace: str, name: str, patch: Patch, **_: Any) -> Object:
        return self._change(self._existing(namespace, name), patch)

    def delete(self, kind: Kind, namespace: str, name: str, **_: Any) -> None:
        self._tell("delete", self._existing(namespace, name))

    def send(self, request: RawRequest, **_: Any) -> Reply:
        return emulation.write(self, self._kind, request, 0)

    def _change(self, before: Object, patch: Patch) -> Object:
        after = patched(before, patch)
        if changes := difference(before, after):
            self._tell("change", after, fields=_fields(changes))
        return after

    def _like(self, obj: Object) -> Object | None:
        return self._current(obj["metadata"].get("namespace") or "", obj["metadata"]["name"])

    def _existing(self, namespace: str, name: str) -> Object:
        if not (obj := self._current(namespace, name)):
            raise NotFound(f"{self._kind.kind} {name} does not exist", code=404, reason="NotFound")
        return obj

    def _tell(self, verb: str, obj: Object, **details: object) -> None:
        self.changed = True
        where = f"{self._cluster}/{name_of(obj)}"
        log.info(f"read-only: would {verb}", kind=self._kind.kind, object=where, **details)


def _fields(changes: Object) -> list[str]:
    """Names alone, since a value may have come from a Secret."""
    return sorted(
        f"{part}.{name}" if name else part
        for part, value in changes.items()
        for name in (value if isinstance(value, dict) and value else [""])
    )


class WriteBlockingClient(KubeClient):
    """The last barrier of `--read-only` and `--only-cluster`, under every API call that is not a stream."""

    def send(self, request: RawRequest, **options: Any) -> Reply:
        if request.may_change_something:
            raise NotWritten(f"{request} was not sent, because of --read-only or --only-cluster")
        return super().send(request, **options)

    def _send(self, call: Any, request: Request, **options: Any) -> Reply:
        if request.method != "GET" and "dryRun=All" not in request.path.partition("?")[2].split("&"):
            raise NotWritten(f"{call} was not written, because of --read-only or --only-cluster")
        return super()._send(call, request, **options)
