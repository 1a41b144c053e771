"""What the layers above need of a client, so that a wrapper can stand in for the real one.

`KubeClient` documents each call. Its wrappers withhold writes, make them dry runs, or record them.
"""

import builtins
from collections.abc import Hashable
from typing import Protocol

from ..model.kinds import Kind
from ..model.objects import Object, Patch
from .client import KubeClient
from .http.http1 import Reply
from .raw import RawRequest
from .resources import ApiResource


class KubeWriter(Protocol):
    """The requests that one write can make."""

    def get(self, kind: Kind, namespace: str, name: str, *, timeout: float = ...) -> Object: ...

    def create(
        self, obj: Object, *, manager: str, strict: bool = ..., sensitive: bool = ..., timeout: float = ...
    ) -> Object: ...

    def apply(
        self,
        obj: Object,
        *,
        manager: str,
        force: bool = ...,
        dry_run: bool = ...,
        sensitive: bool = ...,
        timeout: float = ...,
    ) -> tuple[Object, bool]: ...

    def patch(
        self,
        kind: Kind,
        namespace: str,
        name: str,
        patch: Patch,
        *,
        manager: str,
        subresource: str = ...,
        dry_run: bool = ...,
        dropped: set[str] | None = ...,
        timeout: float = ...,
    ) -> Object: ...

    def delete(
        self,
        kind: Kind,
        namespace: str,
        name: str,
        *,
        uid: str = ...,
        version: str = ...,
        propagation: str = ...,
        timeout: float = ...,
    ) -> Object | None: ...

    def send(self, request: RawRequest, *, timeout: float = ...) -> Reply: ...


class KubeApi(KubeWriter, Hashable, Protocol):
    """Every request that a run or a `Client` can make."""

    def resource(self, kind: Kind, *, timeout: float = ...) -> ApiResource: ...

    def kind_at(self, api_version: str, plural: str, *, timeout: float = ...) -> Kind: ...

    def openapi(self, path: str) -> Object: ...

    def list(
        self,
        kind: Kind,
        namespace: str,
        *,
        labels: str = ...,
        fields: str = ...,
        limit: int = ...,
        timeout: float = ...,
    ) -> builtins.list[Object]: ...

    def log(
        self,
        namespace: str,
        name: str,
        *,
        container: str,
        tail_lines: int | None,
        previous: bool,
        timeout: float,
    ) -> str: ...

    def for_streams(self) -> KubeClient:
        """The real client, for exec, port forwarding and kubeconfigs. A wrapper that allows none raises."""
