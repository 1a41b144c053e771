"""Writing the caches: by a watcher's feed, or ahead of it by a worker."""

import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any

import orjson

from ..model.versions import is_older
from .connection import Connection
from .leases import Lease
from .packing import pack


@dataclass(frozen=True, slots=True)
class Change:
    """An object, or its removal, as a cache keeps it. `lua/_entries.lua` reads the entry."""

    cache: str
    name: str  # namespace/name
    entry: bytes
    body: bytes = b""


@dataclass(frozen=True)
class Checkpoint:
    """Where a cache's last feed stopped. With no position, the cache needs a list."""

    position: str
    floor: str  # the newest version that the cache is known to reflect
    shape: str
    origin: str
    written: str = ""  # the newest version that was written through

    @property
    def newest(self) -> str:
        """A server whose version is older than this has gone back in time."""
        return self.written if is_older(self.floor, self.written) else self.floor


class Feed:
    """The one writer of one cluster's cache. Every call raises Fenced once it has been replaced."""

    def __init__(self, connection: Connection, lease: Lease, cache: str) -> None:
        self._connection = connection
        self._identity = {"lease": lease, "cache": cache, "writer": uuid.uuid4().hex}
        self._position = ""

    def open(
        self, kind: str, *, origin: str, restarts: int = 0, silent_for: float | None = None
    ) -> Checkpoint:
        """`origin` is the cluster's identity. It is taken as the cache's only if that has none.

        The rest is news for `wireloom status`, which rides along so that it costs no call of its own.
        """
        state = orjson.loads(
            self._run("feed_open", kind=kind, origin=origin, restarts=restarts, silent_for=silent_for)
        )
        self._position = state.get("position", "")
        return Checkpoint(*(state.get(field.name, "") for field in fields(Checkpoint)))

    def report(self, error: str, *, absent: bool = False) -> None:
        self._run("feed_report", error=error, absent=absent)

    def begin_list(
        self,
        *,
        shape: str,
        provides: Sequence[str],
        namespaced: bool,
        rebuild: bool,
        names: Sequence[str] = (),
    ) -> None:
        """With `rebuild`, the list replaces what is stored even where that looks newer."""
        self._run(
            "list_begin", shape=shape, provides=provides, namespaced=namespaced, rebuild=rebuild, names=names
        )

    def add_page(self, changes: Iterable[Change]) -> None:
        self._run("feed_commit", _flatten(changes))

    def end_list(self, version: str, *, provides: Sequence[str], origin: str) -> None:
        cursor = "0"
        while (cursor := self._run("list_prune", version=version, cursor=cursor).decode()) != "0":
            pass
        self._run("list_end", version=version, provides=provides, origin=origin)
        self._position = version

    def commit(self, changes: Iterable[Change], position: str) -> None:
        self._run("feed_commit", _flatten(changes), position=position, after=self._position)
        self._position = position

    def _run(self, script: str, values: Sequence[bytes | str] = (), **args: Any) -> Any:
        return self._connection.run(script, self._identity | args, values)


def write_through(connection: Connection, cluster: str, changes: Sequence[Change]) -> None:
    values: list[bytes | str] = []
    for change in changes:
        values += (change.cache, change.name, change.entry, pack(change.body))
    if values:
        connection.run("write_through", {"cluster": cluster}, values)


def _flatten(changes: Iterable[Change]) -> list[bytes | str]:
    values: list[bytes | str] = []
    for change in changes:
        values += (change.name, change.entry, pack(change.body))
    return values
