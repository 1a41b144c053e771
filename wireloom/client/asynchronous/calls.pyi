# `make stubs` writes this file from the classes whose calls it makes awaitable.

import builtins
import socket
import subprocess
from collections.abc import Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, Literal, overload

from kubernetes.client import ApiClient

from ...model.keys import Key
from ...model.kinds import Kind
from ...model.objects import Object
from ...model.typed.conditions import Condition
from ...model.typed.resources import KindLike, ObjectLike, R
from ..base import (
    Change,
    Labels,
    Owner,
    SetAside,
    Status,
    Untyped,
)
from ..context import ClusterInfo, T
from ..dependency import Dependency
from ..indexes import Index, IndexQuery
from .bridge import Bridge

class Wrapper:
    _blocking: Any
    _bridge: Bridge
    def __init__(self, blocking: Any, bridge: Bridge) -> None: ...

class ClusterCalls(Wrapper):
    @overload
    async def get(
        self, kind: Kind, key: Key | str, *, namespace: str | None = None, live: bool = False
    ) -> Object | None: ...
    @overload
    async def get(
        self, kind: type[R], key: Key | str, *, namespace: str | None = None, live: bool = False
    ) -> R | None: ...
    @overload
    async def list(
        self,
        kind: Kind,
        *,
        namespace: str | None = None,
        labels: Labels = None,
        index: IndexQuery = None,
        live: bool = False,
        set_aside: SetAside = None,
    ) -> builtins.list[Object]: ...
    @overload
    async def list(
        self,
        kind: type[R],
        *,
        namespace: str | None = None,
        labels: Labels = None,
        index: IndexQuery = None,
        live: bool = False,
        set_aside: SetAside = None,
    ) -> builtins.list[R]: ...
    async def has(self, kind: KindLike) -> bool: ...
    @overload
    async def apply(
        self,
        manifest: Untyped,
        *,
        owner: Owner = None,
        adopt: bool = False,
        force: bool = False,
        supersede: Sequence[str] = (),
    ) -> Object: ...
    @overload
    async def apply(
        self,
        manifest: R,
        *,
        owner: Owner = None,
        adopt: bool = False,
        force: bool = False,
        supersede: Sequence[str] = (),
    ) -> R: ...
    @overload
    async def dry_run(
        self, manifest: Untyped, *, owner: Owner = None, force: bool = False, supersede: Sequence[str] = ()
    ) -> Object: ...
    @overload
    async def dry_run(
        self, manifest: R, *, owner: Owner = None, force: bool = False, supersede: Sequence[str] = ()
    ) -> R: ...
    @overload
    async def create(self, manifest: Untyped, *, owner: Owner = None, allow_loss: bool = False) -> Object: ...
    @overload
    async def create(self, manifest: R, *, owner: Owner = None, allow_loss: bool = False) -> R: ...
    @overload
    async def patch(
        self, obj: Untyped, patch: Change, *, version: str = "", allow_loss: bool = False
    ) -> Object: ...
    @overload
    async def patch(self, obj: R, patch: Change, *, version: str = "", allow_loss: bool = False) -> R: ...
    @overload
    async def patch_status(
        self,
        obj: Untyped,
        status: Status = None,
        *,
        conditions: Sequence[Condition] = (),
        version: str = "",
        allow_loss: bool = False,
    ) -> Object: ...
    @overload
    async def patch_status(
        self,
        obj: R,
        status: Status = None,
        *,
        conditions: Sequence[Condition] = (),
        version: str = "",
        allow_loss: bool = False,
    ) -> R: ...
    async def delete(
        self,
        obj: ObjectLike,
        *,
        version: str = "",
        propagation: Literal["Background", "Foreground", "Orphan"] = "Background",
    ) -> None: ...
    async def event(self, obj: ObjectLike, reason: str, message: str, *, warning: bool = False) -> None: ...
    async def log(
        self, pod: ObjectLike, *, container: str = "", tail_lines: int | None = None, previous: bool = False
    ) -> str: ...
    async def exec(
        self,
        pod: ObjectLike,
        command: Sequence[str],
        *,
        container: str = "",
        stdin: bytes = b"",
        timeout: float | None = None,
        check: bool = True,
    ) -> subprocess.CompletedProcess[bytes]: ...
    def port_forward(self, pod: ObjectLike, port: int) -> AbstractAsyncContextManager[socket.socket]: ...
    def api_client(self) -> ApiClient: ...
    def kubeconfig(self) -> AbstractAsyncContextManager[str]: ...
    @property
    def name(self) -> str: ...
    async def apply_all(
        self,
        manifests: Iterable[ObjectLike | None],
        *,
        owner: ObjectLike,
        adopt: bool = False,
        allow_empty: bool = False,
    ) -> builtins.list[Object]: ...

class ContextCalls(ClusterCalls):
    @property
    def read_only(self) -> bool: ...
    async def use(self, dependency: Dependency[T]) -> T: ...
    async def throttle(self, name: str, *, per_second: float) -> None: ...
    def remember(self, name: str, value: str) -> None: ...
    def recall(self, name: str) -> str | None: ...
    async def clusters(self, selector: Labels = None) -> list[ClusterInfo]: ...
    async def lookup(
        self, index: Index[T], value: str, *, partial: bool = False, set_aside: SetAside = None
    ) -> dict[Key, T]: ...
