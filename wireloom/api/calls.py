"""The reads and writes that a reconciler and a Client have in common, on dicts or on Resources."""

import builtins
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeVar, overload

from ..model import selectors
from ..model.conditions import Condition
from ..model.errors import InvalidObject, UsageError
from ..model.keys import Key
from ..model.kinds import Kind
from ..model.models import Model
from ..model.objects import Object, Patch
from ..model.resources import KindLike, R, Resource, as_kind, as_object, typed
from .declarations import Index
from .events import record_event
from .sites import Site
from .writing import Writing

Body = TypeVar("Body", bound=Object | Resource)
Labels = str | Mapping[str, str] | None

POD = Kind("v1", "Pod")


class Calls:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._writing = Writing(site)

    @overload
    def get(
        self, kind: Kind, key: Key | str, *, namespace: str | None = None, live: bool = False
    ) -> Object | None: ...

    @overload
    def get(
        self, kind: type[R], key: Key | str, *, namespace: str | None = None, live: bool = False
    ) -> R | None: ...

    def get(self, kind: KindLike, key: Key | str, *, namespace: str | None = None, live: bool = False) -> Any:
        """The object, or None if it really is absent. One that fails its model raises InvalidObject.

        In a run, a bare name is looked for in the key's namespace.
        """
        if not isinstance(key, Key):
            key = Key(self._site.name, self._site.namespace if namespace is None else namespace, key)
        elif namespace is not None:
            raise UsageError("a Key has its own namespace: pass a name with namespace=")
        self._check_cluster(key)
        obj = self._site.get(as_kind(kind, where="reading"), key.namespace, key.name, live=live)
        return obj and checked(self._site, kind, obj)

    def _check_cluster(self, key: Key) -> None:
        """Raise if the key is of another cluster."""

    @overload
    def list(
        self,
        kind: Kind,
        *,
        namespace: str | None = None,
        labels: Labels = None,
        index: tuple[Index[Any], str] | None = None,
        live: bool = False,
    ) -> builtins.list[Object]: ...

    @overload
    def list(
        self,
        kind: type[R],
        *,
        namespace: str | None = None,
        labels: Labels = None,
        index: tuple[Index[Any], str] | None = None,
        live: bool = False,
    ) -> builtins.list[R]: ...

    def list(
        self,
        kind: KindLike,
        *,
        namespace: str | None = None,
        labels: Labels = None,
        index: tuple[Index[Any], str] | None = None,
        live: bool = False,
    ) -> builtins.list[Any]:
        """The matches in order of namespace and name, less any that fail their model."""
        if index is not None and not (isinstance(index, tuple) and len(index) == 2):
            raise UsageError('index= takes an index and a value, as in index=(by_node, "node-1")')
        selector = selectors.selector_text(labels)
        found = self._site.select(
            as_kind(kind, where="reading"), namespace or None, selector, index, live=live
        )
        return [valid for obj in found if (valid := checked_or_none(self._site, kind, obj)) is not None]

    def has(self, kind: KindLike) -> bool:
        """Whether the cluster serves the kind."""
        return self._site.has(as_kind(kind, where="has"))

    def apply(
        self,
        manifest: Body,
        *,
        owner: Object | Resource | None = None,
        adopt: bool = False,
        force: bool = False,
    ) -> Body:
        """Server-side apply, unless the body is that of last time and the object has not changed since.

        An existing object that is not `owner`'s raises AlreadyExists, unless `adopt`. A field that another
        manager has set to another value raises Conflict, unless `force`.
        """
        return _like(
            manifest, self._writing.apply(as_object(manifest), _owner(owner), adopt=adopt, force=force)
        )

    def dry_run(self, manifest: Body, *, owner: Object | Resource | None = None, force: bool = False) -> Body:
        """What the server would store for this `apply`, with its defaults, or its refusal."""
        return _like(manifest, self._writing.dry_run(as_object(manifest), _owner(owner), force=force))

    def create(self, manifest: Body, *, owner: Object | Resource | None = None) -> Body:
        return _like(manifest, self._writing.create(as_object(manifest), _owner(owner)))

    def patch(self, obj: Body, patch: Patch | Model, *, version: str = "") -> Body:
        """Merge a dict or model into `obj`, or carry out a list of JSON Patch operations.

        Raises Conflict if the object has been replaced or, given a `version`, is no longer at that one.
        """
        return _like(obj, self._writing.patch(as_object(obj), patch, version=version))

    def patch_status(
        self,
        obj: Body,
        status: Object | Model | None = None,
        *,
        conditions: Sequence[Condition] = (),
        version: str = "",
    ) -> Body:
        """Merge `status` into the object's status, and set `conditions` beside those of other types."""
        fields = {} if status is None else status
        return _like(obj, self._writing.patch_status(as_object(obj), fields, conditions, version=version))

    def delete(
        self,
        obj: Object | Resource,
        *,
        version: str = "",
        propagation: Literal["Background", "Foreground", "Orphan"] = "Background",
    ) -> None:
        """An object that is already gone, or going, is no error."""
        self._writing.delete(as_object(obj), version=version, propagation=propagation)

    def event(self, obj: Object | Resource, reason: str, message: str, *, warning: bool = False) -> None:
        """Record an Event on `obj`, unless the key's last run recorded the same or it has had too many."""
        record_event(self._site, as_object(obj), reason, message, warning=warning)

    def log(
        self,
        pod: Object | Resource,
        *,
        container: str = "",
        tail_lines: int | None = None,
        previous: bool = False,
    ) -> str:
        """A container's output so far."""
        namespace, name = self._pod(pod, "log")
        return self._site.call(
            lambda api, timeout: api.log(
                namespace,
                name,
                container=container,
                tail_lines=tail_lines,
                previous=previous,
                timeout=timeout,
            )
        )

    def _pod(self, pod: Object | Resource, subresource: str) -> tuple[str, str]:
        metadata = as_object(pod)["metadata"]
        self._site.permit(POD, [], subresource, metadata["namespace"], metadata["name"])
        return metadata["namespace"], metadata["name"]


def checked(site: Site, kind: KindLike, obj: Object) -> Any:
    """`obj` as its model, if the kind has one. If it fails that, whoever wrote it is told."""
    try:
        return typed(kind, obj)
    except InvalidObject as error:
        record_event(site, obj, "Invalid", str(error), warning=True)
        raise


def checked_or_none(site: Site, kind: KindLike, obj: Object) -> Any:
    try:
        return checked(site, kind, obj)
    except InvalidObject:
        return None


def _like(given: Body, result: Object) -> Body:
    same: Body = typed(type(given), result)
    return same


def _owner(owner: Object | Resource | None) -> Object | None:
    return None if owner is None else as_object(owner)
