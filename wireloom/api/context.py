"""What a reconciler is given to read and write with."""

import builtins
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from ..model import selectors
from ..model.errors import UsageError
from ..model.keys import Key
from ..model.kinds import Kind
from ..model.objects import Object, Patch
from .declarations import Index
from .events import record_event
from .grants import Grants
from .reading import Reading
from .run import Run
from .writing import Writing


@dataclass(frozen=True, kw_only=True)
class ClusterInfo:
    """A registered cluster. One that is not `ready` is still a member, and keeps its cached objects."""

    name: str
    labels: Mapping[str, str]
    ready: bool


class Cluster:
    """Reads and writes in one cluster, for one run.

    Whatever is read, found or not, wakes the key when it changes. A read that cannot be answered yet
    ends the run, which starts again when it can be.
    """

    def __init__(self, run: Run, name: str, grants: Grants) -> None:
        self._run = run
        self._name = name
        self._grants = grants
        self._reading = Reading(run, grants, name)

    @property
    def name(self) -> str:
        return self._name

    @property
    def _writing(self) -> Writing:
        return Writing(self._run, self._name)

    def get(
        self, kind: Kind, key: Key | str, *, namespace: str | None = None, live: bool = False
    ) -> Object | None:
        """The object, or None if it really is absent. A bare name is looked for in the key's namespace."""
        if not isinstance(key, Key):
            key = Key(self._name, self._run.key.namespace if namespace is None else namespace, key)
        elif namespace is not None:
            raise UsageError("a Key has its own namespace: pass a name with namespace=")
        elif key.cluster != self._name:
            raise UsageError(f"{key} is not in cluster {self._name}: use ctx.cluster({key.cluster!r}).get")
        return self._reading.get(kind, key.namespace, key.name, live=live)

    def list(
        self,
        kind: Kind,
        *,
        namespace: str | None = None,
        labels: str | Mapping[str, str] | None = None,
        index: tuple[Index, str] | None = None,
        live: bool = False,
    ) -> builtins.list[Object]:
        """The matches in order of namespace and name. With no `namespace`, in all that are declared."""
        if index is not None and not (isinstance(index, tuple) and len(index) == 2):
            raise UsageError('index= takes an index and a value, as in index=(by_node, "node-1")')
        return self._reading.select(
            kind, namespace or None, selectors.selector_text(labels), index, live=live
        )

    def has(self, kind: Kind) -> bool:
        """Whether the cluster serves a declared kind."""
        return self._reading.has(kind)

    def apply(
        self, manifest: Object, *, owner: Object | None = None, adopt: bool = False, force: bool = False
    ) -> Object:
        """Server-side apply, unless the body is that of last time and the object has not changed since.

        An existing object that is not `owner`'s raises AlreadyExists, unless `adopt`. A field that another
        manager has set to another value raises Conflict, unless `force`.
        """
        return self._writing.apply(manifest, owner, adopt=adopt, force=force)

    def dry_run(self, manifest: Object, *, owner: Object | None = None, force: bool = False) -> Object:
        """What the server would store for this `apply`, with its defaults, or its refusal."""
        return self._writing.dry_run(manifest, owner, force=force)

    def create(self, manifest: Object, *, owner: Object | None = None) -> Object:
        return self._writing.create(manifest, owner)

    def patch(self, obj: Object, patch: Patch, *, version: str = "") -> Object:
        """Merge a dict into `obj`, or carry out a list of JSON Patch operations.

        Raises Conflict if the object has been replaced or, given a `version`, is no longer at that one.
        """
        return self._writing.patch(obj, patch, version=version)

    def patch_status(self, obj: Object, status: Object, *, version: str = "") -> Object:
        """Merge `status` into the object's status."""
        return self._writing.patch(obj, {"status": status}, version=version, subresource="status")

    def delete(
        self,
        obj: Object,
        *,
        version: str = "",
        propagation: Literal["Background", "Foreground", "Orphan"] = "Background",
    ) -> None:
        """An object that is already gone, or going, is no error."""
        self._writing.delete(obj, version=version, propagation=propagation)

    def event(self, obj: Object, reason: str, message: str, *, warning: bool = False) -> None:
        """Record an Event on `obj`, unless the last run recorded the same."""
        record_event(self._run, self._name, obj, reason, message, warning=warning)

    def log(
        self, pod: Object, *, container: str = "", tail_lines: int | None = None, previous: bool = False
    ) -> str:
        """A container's output so far."""
        namespace, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
        self._grants.require(Kind("v1", "Pod"), namespace, at_home=self._name == self._run.runtime.home)
        return self._run.call(
            self._name,
            lambda api, timeout: api.log(
                namespace,
                name,
                container=container,
                tail_lines=tail_lines,
                previous=previous,
                timeout=timeout,
            ),
        )


class Context(Cluster):
    """The key's own cluster, and the way to the others."""

    def cluster(self, name: str) -> Cluster:
        """Using one that is not registered raises ClusterGone, after a grace period if it just was."""
        if not isinstance(name, str) or not name.strip("*"):
            raise UsageError(f"ctx.cluster takes a cluster's name, not {name!r}")
        return Cluster(self._run, name, self._grants)

    @property
    def home(self) -> Cluster:
        return self.cluster(self._run.runtime.home)

    def clusters(self, selector: str | Mapping[str, str] | None = None) -> list[ClusterInfo]:
        """Every registered cluster whose Secret's labels match, ready or not, in order of name."""
        return [
            ClusterInfo(name=member.name, labels=member.labels, ready=health.ready)
            for member, health in self._run.reader.members()
            if selectors.labels_match(selectors.selector_text(selector), member.labels)
        ]

    def lookup(self, index: Index, value: str, *, partial: bool = False) -> dict[Key, Object]:
        """The objects of the whole fleet that an index gives `value`.

        It waits for every cluster's cache, unless `partial` lets it answer from those that have synced.
        """
        return self._reading.lookup(index, value, partial=partial)


def over_shared_caches(ctx: Context) -> Context:
    """The same run, reading the always-on caches instead of the kinds that its controller has declared."""
    return Context(ctx._run, ctx.name, ctx._run.runtime.view_grants)
