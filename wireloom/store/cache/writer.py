"""Writing a cache from a reflector's lists and watch events."""

import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any

import orjson

from ...model.nesting import same_content
from ...model.sensitive import stub_of
from ...model.versions import is_older
from ..redis.connection import Connection
from .cluster_locks import ClusterLock
from .compression import pack, unpack

# Marks among what a cache provides, which `lua/lib/reading.lua` looks for.
POLLED = "polled"  # The kind has no watch.
UNLISTED = "unlisted"  # The kind has no list either.


@dataclass(frozen=True, slots=True)
class Change:
    """An object, or its removal, as a cache keeps it. `lua/lib/entries.lua` reads the entry."""

    cache: str
    name: str  # namespace/name
    entry: bytes
    body: bytes = b""

    def values(self) -> tuple[str, bytes, bytes]:
        """As the scripts take it."""
        return self.name, self.entry, pack(self.body)

    def as_stub(self) -> "Change":
        entry, body = orjson.loads(self.entry) | {"stub": True}, stub_of(orjson.loads(self.body))
        return Change(self.cache, self.name, orjson.dumps(entry), orjson.dumps(body))

    def differs_from(self, stored: bytes) -> bool:
        """Whether a stored body differs in more than the order of its fields."""
        return not same_content(unpack(stored), self.body)


@dataclass(frozen=True)
class Checkpoint:
    """Where a cache's last writer stopped. With no resource version, the cache needs a list."""

    resource_version: str
    floor: str  # the newest version that the cache is known to reflect
    shape: str
    origin: str  # the identity of the cluster that filled the cache
    written: str = ""  # the newest version that was written through
    server: str = ""  # the release of Kubernetes that answered the last list
    replay_from: str = ""  # a slightly earlier resource version, at which the next watch should begin
    disputed: bool = False  # A worker has seen another body than the cache had for the same version.

    @property
    def newest(self) -> str:
        """A server whose version is older than this has gone back in time."""
        return self.written if is_older(self.floor, self.written) else self.floor


class CacheWriter:
    """The one writer of one cluster's cache. Every call raises Fenced once it has been replaced."""

    def __init__(self, connection: Connection, lock: ClusterLock, cache: str) -> None:
        self._connection = connection
        self._identity: dict[str, Any] = {"lock": lock, "cache": cache, "writer": uuid.uuid4().hex}
        self._resource_version = ""
        self.replay_from: str | None = None  # for the next commit to save
        self.is_disputed = False  # as of the last commit

    def open(
        self,
        kind: str,
        *,
        origin: str,
        restarts: int = 0,
        silent_for: float | None = None,
        stubs: bool = False,
        unmapped: Sequence[tuple[str, str]] = (),
    ) -> Checkpoint:
        """Become the cache's writer. `origin` is the cluster's identity, which is kept if the cache has none.

        `restarts` and `silent_for` are for `wireloom status`, and are sent here to save a call.
        A cache of `stubs` refuses the whole objects of a worker that does not call the kind sensitive.
        Each change is counted among the UnmappedChanges of the controllers and revisions in `unmapped`.
        """
        args: dict[str, Any] = {
            "kind": kind,
            "origin": origin,
            "restarts": restarts,
            "silent_for": silent_for,
        }
        args |= {"stubs": stubs, "unmapped": list(map(" ".join, unmapped)) or None}
        state = orjson.loads(self._run("cache/open", **args))
        self._resource_version = state.get("resource_version", "")
        return Checkpoint(*(state.get(field.name, "") for field in fields(Checkpoint)))

    def report(self, error: str, *, absent: bool = False) -> None:
        self._run("cache/report", error=error, absent=absent)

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
            "cache/list_begin",
            shape=shape,
            provides=provides,
            namespaced=namespaced,
            rebuild=rebuild,
            names=names,
        )

    def add_page(self, changes: Iterable[Change], *, assume_revised: bool = False) -> None:
        """An object whose body has changed counts as changed, also if its version has not.

        `assume_revised` is for a cache that does not keep the part of the body which may have changed.
        """
        page = {change.name: change for change in changes}
        rows, args = (
            [change.values() for change in page.values()],
            self._identity | {"revised": assume_revised},
        )
        for _, [reply] in self._connection.run_in_steps("cache/commit", args, rows):
            conflicts = zip((page[name.decode()] for name in reply[::2]), reply[1::2], strict=True)
            verdicts = [(change.values(), change.differs_from(stored)) for change, stored in conflicts]
            for revised in True, False:
                again = [row for row, differs in verdicts if differs == revised]
                self._connection.run_all("cache/commit", args | {"revised": revised, "compared": True}, again)

    def end_list(self, version: str, *, provides: Sequence[str], origin: str, server: str = "") -> None:
        self._connection.run_to_end("cache/list_prune", self._identity | {"version": version})
        self._run("cache/list_end", version=version, provides=provides, origin=origin, server=server)
        self._resource_version = version

    def commit(self, changes: Iterable[Change], resource_version: str) -> None:
        """Store watch events, together with the resource version from which the watch would resume.

        Many events take several steps, and each step saves the version of its last.
        """
        args = self._identity | {
            "resource_version": resource_version,
            "after": self._resource_version,
            "replay_from": self.replay_from,
        }
        rows = [change.values() for change in changes]
        for _, (reached, is_disputed) in self._connection.run_in_steps("cache/commit", args, rows):
            self._resource_version = args["after"] = reached.decode()
            self.is_disputed = bool(is_disputed)

    def _run(self, script: str, **args: Any) -> Any:
        return self._connection.run(script, self._identity | args)
