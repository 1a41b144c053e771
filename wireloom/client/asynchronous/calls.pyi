# `make stubs` writes this file from the classes whose calls it makes awaitable.

import builtins
import socket
import subprocess
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, Literal, overload

from ...model.keys import Key
from ...model.kinds import Kind
from ...model.objects import Object, Patch
from ...model.typed.conditions import Condition
from ...model.typed.models import Model
from ...model.typed.resources import KindLike, R, Resource
from ..base import Body, Labels, Owner, SetAside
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
        manifest: Object,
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
        self, manifest: Object, *, owner: Owner = None, force: bool = False, supersede: Sequence[str] = ()
    ) -> Object: ...
    @overload
    async def dry_run(
        self, manifest: R, *, owner: Owner = None, force: bool = False, supersede: Sequence[str] = ()
    ) -> R: ...
    @overload
    async def create(self, manifest: Object, *, owner: Owner = None, allow_loss: bool = False) -> Object: ...
    @overload
    async def create(self, manifest: R, *, owner: Owner = None, allow_loss: bool = False) -> R: ...
    async def patch(
        self, obj: Body, patch: Patch | Model, *, version: str = "", allow_loss: bool = False
    ) -> Body: ...
    async def patch_status(
        self,
        obj: Body,
        status: Object | Model | None = None,
        *,
        conditions: Sequence[Condition] = (),
        version: str = "",
        allow_loss: bool = False,
    ) -> Body: ...
    async def delete(
        self,
        obj: Object | Resource,
        *,
        version: str = "",
        propagation: Literal["Background", "Foreground", "Orphan"] = "Background",
    ) -> None: ...
    async def event(
        self, obj: Object | Resource, reason: str, message: str, *, warning: bool = False
    ) -> None: ...
    async def log(
        self,
        pod: Object | Resource,
        *,
        container: str = "",
        tail_lines: int | None = None,
        previous: bool = False,
    ) -> str: ...
    async def exec(
        self,
        pod: Object | Resource,
        command: Sequence[str],
        *,
        container: str = "",
        stdin: bytes = b"",
        timeout: float | None = None,
        check: bool = True,
    ) -> subprocess.CompletedProcess[bytes]: ...
    def port_forward(
        self, pod: Object | Resource, port: int
    ) -> AbstractAsyncContextManager[socket.socket]: ...
    @property
    def name(self) -> str: ...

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
