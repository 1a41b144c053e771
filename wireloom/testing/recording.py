"""Noting each write that runs make."""

from collections.abc import Callable, Mapping
from typing import Any, cast

import orjson

from ..api.runtime import Clients
from ..kube.client import KubeClient
from ..model.kinds import Kind, kind_of
from ..store.membership.registry import Member

_WRITES = ("apply", "create", "delete", "patch")
_LONGEST_BODY = 300


class RecordingClients:
    def __init__(self, clients: Clients, guarded: Callable[[Kind], Kind]) -> None:
        self._clients = clients
        self._guarded = guarded
        self.writes: list[str] = []

    def labels_now(self, member: Member) -> Mapping[str, str]:
        return self._clients.labels_now(member)

    def client(self, member: Member) -> KubeClient:
        return cast(KubeClient, _Recorder(self._clients.client(member), member.name, self))

    def note(self, cluster: str, verb: str, args: tuple[Any, ...], subresource: str) -> None:
        if verb in ("apply", "create"):
            body, metadata = args[0], args[0]["metadata"]
            kind, namespace = kind_of(body), metadata.get("namespace", "")
            name = metadata.get("name") or metadata.get("generateName")
        else:
            (kind, namespace, name), body = args[:3], args[3] if verb == "patch" else None
        line = f"{verb} {f'{subresource} of ' if subresource else ''}{kind.kind} {cluster}/{namespace}/{name}"
        if body and not self._guarded(kind).sensitive:
            line += f": {orjson.dumps(_telling(body)).decode()[:_LONGEST_BODY]}"
        self.writes.append(line)


def _telling(body: Any) -> Any:
    """Without what only says which object is meant."""
    if not isinstance(body, dict):
        return body
    metadata = body.get("metadata") or {}
    said = {part: metadata[part] for part in ("labels", "annotations", "finalizers") if part in metadata}
    rest = {part: body[part] for part in body if part not in ("apiVersion", "kind", "metadata")}
    return rest | ({"metadata": said} if said else {})


class _Recorder:
    def __init__(self, client: KubeClient, cluster: str, clients: RecordingClients) -> None:
        self._client = client
        self._cluster = cluster
        self._clients = clients

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._client, name)

        def recorded(*args: Any, **options: Any) -> Any:
            result = attribute(*args, **options)
            if not options.get("dry_run"):
                self._clients.note(self._cluster, name, args, options.get("subresource", ""))
            return result

        return recorded if name in _WRITES else attribute
