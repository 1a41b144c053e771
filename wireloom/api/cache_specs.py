"""What a cache stores of each object: its body, the terms that find it and the work items that it wakes."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import orjson

from ..client.indexes import Index
from ..logs import repeats
from ..model import nesting, ownership, selectors, sensitive
from ..model.errors import InvalidObject
from ..model.keys import Key
from ..model.kinds import Kind, only_name, type_name
from ..model.names import RUN_NOW, digest
from ..model.objects import Object, is_terminating, key_of, name_of, version_of
from ..model.typed.resources import typed
from ..store.cache.writer import Change
from . import terms
from .controllers import ControllerSpec, Watch

FULL = "full"  # what a controller needs of a cache: whole bodies, found by label too
_ENTRY_FORMAT = 2  # It is part of every shape, so raising it has each cache listed again.
_DESELECTED = "~deselected"  # the end of the id of a DeselectedCacheSpec
_OUTSIDE = "~outside"  # ends the id under which changes outside a cache's selectors wake keys
_CONTAINER_LISTS = ("containers", "initContainers", "ephemeralContainers")

T = TypeVar("T")


def cache_id(kind: Kind, namespace: str) -> str:
    scope = [namespace, kind.labels, kind.fields]
    return f"{type_name(kind)}~{digest(scope, 8)}" if any(scope) else type_name(kind)


def cache_ids(kind: Kind) -> dict[str, str]:
    """A kind's caches by namespace. One that is not narrowed to namespaces has only that of ""."""
    return {namespace: cache_id(kind, namespace) for namespace in kind.namespaces or [""]}


def deselected_cache_ids(controller: ControllerSpec) -> dict[str, str]:
    """By namespace, the DeselectedCaches that a controller needs."""
    kind = controller.widened_kind
    return {namespace: id + _DESELECTED for namespace, id in cache_ids(kind).items()} if kind else {}


def is_deselected_cache(id: str) -> bool:
    return id.endswith(_DESELECTED)


def in_namespaces(kind: Kind, obj: Object) -> bool:
    """The cache that answers may be wider than the kind that was asked for."""
    return not kind.namespaces or obj["metadata"].get("namespace") in kind.namespaces


def in_scope(kind: Kind, obj: Object) -> bool:
    """Whether `obj` passes the kind's label and field selectors."""
    labels = obj["metadata"].get("labels")
    return selectors.labels_match(kind.labels, labels) and selectors.fields_match(kind.fields, obj)


@dataclass(frozen=True, kw_only=True)
class CacheSpec:
    """One kind in one namespace or in all, as the operators of some cluster need it."""

    kind: Kind
    namespace: str
    full: bool = False  # Whether a controller has declared the kind.
    shared: bool = False
    indexes: Sequence[Index[Any]] = ()
    calls_operator: bool = True  # False if no index or mapper is an operator's, whose function may hang.
    reconcilers: Sequence[ControllerSpec] = ()  # The controllers of this kind that run in the cluster.
    finalizers: Sequence[ControllerSpec] = ()  # Those that do not, but may have finalizers there.
    owners: Sequence[ControllerSpec] = ()
    mappers: Sequence[tuple[ControllerSpec, Watch]] = ()
    unmapped: Sequence[tuple[str, str]] = ()  # Each controller and revision whose mapper this process lacks.

    @cached_property
    def id(self) -> str:
        return cache_id(self.kind, self.namespace)

    @property
    def metadata_only(self) -> bool:
        return self.kind.sensitive

    @cached_property
    def marks_stubs(self) -> bool:
        return self.metadata_only and not sensitive.is_always_sensitive(self.kind)

    @property
    def is_declared(self) -> bool:
        """Whether a controller depends on it."""
        return self.full or bool(self.finalizers)

    @property
    def has_selectors(self) -> bool:
        """Whether `get` can be asked for an object that exists and is not in it."""
        return bool(self.kind.labels or self.kind.fields)

    def may_lack(self, name: str) -> bool:
        """Whether an object of that name can exist and not be in it."""
        return self.has_selectors and (bool(self.kind.labels) or only_name(self.kind) != [name])

    def fields_covering(self, names: Iterable[str]) -> str:
        """A field selector that passes those stored names. Roles that are for one name allow no wider one."""
        has_only_those = all([name.partition("/")[2]] == only_name(self.kind) for name in names)
        return self.kind.fields if has_only_those and only_name(self.kind) else ""

    def keeps(self, obj: Object) -> bool:
        """Whether it stores an object that passes its kind's selectors."""
        return True

    @cached_property
    def provides(self) -> list[str]:
        return sorted({index._id for index in self.indexes} | ({FULL} if self.full else set()))

    @cached_property
    def shape(self) -> str:
        """Covers all that an entry depends on besides the object. A new shape has the cache listed again."""
        routing: list[object] = [
            *(("held", c.name, _finalizer(c)) for c in self.finalizers),
            *(("owned", c.name, c.kind and type_name(c.kind), _keyed_by(c)) for c in self.owners),
            *(("mapped", c.name, watch.fingerprint) for c, watch in self.mappers),
        ]
        routes = sorted({*map(own_routing, self.reconcilers), *map(repr, routing)})
        return digest(
            [_ENTRY_FORMAT, self.provides, "marked" if self.marks_stubs else self.kind.sensitive, routes], 8
        )

    def stored(self, cluster: str, obj: Object) -> Change:
        """`obj` must be trimmed, and is not changed."""
        metadata = obj["metadata"]
        version = version_of(obj) or f"#{hashlib.sha256(nesting.dump(self.body(obj))).hexdigest()[:16]}"
        entry = {"version": version, "uid": metadata.get("uid", ""), "shape": self.shape}
        body = nesting.dump(self.body(obj))  # An operator's function could change the object.
        if self.metadata_only:
            obj = {part: obj[part] for part in ("apiVersion", "kind", "metadata")}
        name = name_of(obj)
        if not self.full:
            entry["lean"] = True
        if self.marks_stubs:
            entry["stub"] = True
        if found_by := self._terms(cluster, obj):
            entry["terms"] = found_by
        entry |= {how: sorted(work_items) for how, work_items in self._routes(cluster, obj).items()}
        if "gated" in entry:
            generation = metadata.get("generation") or version
            asked = (metadata.get("annotations") or {}).get(RUN_NOW)
            # A change to a controller's own finalizers must wake it too, so that it restores them.
            marks = [c.marks_on(metadata) for c in self.reconcilers if c.generation_only]
            selected = [c.selects(metadata) for c in self._namesakes]
            entry["stamp"] = digest(
                [entry["uid"], generation, metadata.get("deletionTimestamp"), asked, marks, *selected]
            )
        return Change(self.id, name, orjson.dumps(entry), body)

    @cached_property
    def _namesakes(self) -> list[ControllerSpec]:
        """Revisions of one controller share a work item, so its route does not show which of them selects."""
        names = [controller.name for controller in self.reconcilers]
        return [controller for controller in self.reconcilers if names.count(controller.name) > 1]

    def removed(self, obj: Object, *, deleted: bool = True) -> Change:
        """The object has been deleted or, if not, has left the cache's selectors."""
        metadata = obj["metadata"]
        entry = {"version": metadata["resourceVersion"], "uid": metadata.get("uid", "")}
        return Change(self.id, name_of(obj), orjson.dumps(entry | {"gone": "deleted" if deleted else "left"}))

    def sighted(self, name: str, version: str = "", uid: str = "") -> Change:
        """What a run has seen of an object that may be outside the selectors. No version means no object."""
        entry = {"outside": self.id, "version": version, "uid": uid}
        return Change(self.id + _OUTSIDE, name, orjson.dumps(entry), version.encode())

    @property
    def withholds(self) -> bool:
        """Whether `body` leaves out parts that Redis must not get."""
        return self.metadata_only or (not self.full and type_name(self.kind) == "v1/Pod")

    def body(self, obj: Object) -> Object:
        if not self.withholds:
            return obj
        return sensitive.stub_of(obj) if self.metadata_only else _without_env_values(obj)

    def _terms(self, cluster: str, obj: Object) -> list[str]:
        metadata, found = obj["metadata"], []
        if metadata.get("namespace"):
            found.append(terms.namespace_term(metadata["namespace"]))
        if self.full:
            found += (terms.label_term(*label) for label in (metadata.get("labels") or {}).items())
        for index in self.indexes:
            found += self._guarded(cluster, obj, index._function, _index_terms, index, obj)
        return found

    def _routes(self, cluster: str, obj: Object) -> dict[str, set[str]]:
        """The work items that the object wakes. One that moves between the groups is woken by that.

        Any change wakes `routes`, and `held`, whose controller has only a finalizer to see to. Only a new
        generation wakes `gated`.
        """
        work_items, metadata = defaultdict(set), obj["metadata"]
        for controller in (*self.reconcilers, *self.finalizers):
            item = f"{controller.name}:{cluster}/{name_of(obj)}"
            if controller in self.reconcilers and controller.selects(metadata):
                work_items["gated" if controller.generation_only else "routes"].add(item)
            elif controller.has_any_finalizer(metadata):
                work_items["held"].add(item)
        for controller in self.owners:
            for key in self._guarded(cluster, obj, _owners, _owners, controller, cluster, metadata):
                work_items["routes"].add(f"{controller.name}:{key}")
        for controller, watch in self.mappers:
            for key in self._guarded(cluster, obj, watch.function, _mapped, watch, key_of(cluster, obj), obj):
                work_items["routes"].add(f"{controller.name}:{key}")
        return work_items

    def _guarded(
        self, cluster: str, obj: Object, culprit: object, call: Callable[..., Iterable[T]], *args: Any
    ) -> list[T]:
        """One odd object must not stop a cache."""
        try:
            return list(call(*args))
        except Exception as error:
            repeats.log(
                (id(culprit), self.id, type(error)),
                logging.ERROR,
                "a function failed on an object, and is skipped for it",
                function=getattr(culprit, "__name__", repr(culprit)),
                kind=str(self.kind),
                object=f"{cluster}/{name_of(obj)}",
                error=f"{type(error).__name__}: {error}",
            )
            return []


@dataclass(frozen=True, kw_only=True)
class DeselectedCacheSpec(CacheSpec):
    """Finds the objects that have left a narrowed kind, and whose clean-up is due.

    It watches the kind's metadata without the selectors, since no selector can ask for a finalizer, and
    stores only those objects. Nothing reads it: it is there to wake their keys.
    """

    @cached_property
    def id(self) -> str:
        return cache_id(self.kind, self.namespace) + _DESELECTED

    @property
    def metadata_only(self) -> bool:
        return True

    @property
    def has_selectors(self) -> bool:
        return False

    def keeps(self, obj: Object) -> bool:
        return any(_may_be_due(controller, obj) for controller in self.finalizers)


def _may_be_due(controller: ControllerSpec, obj: Object) -> bool:
    """Metadata cannot show whether an object passes a field selector, so with one it may always have left."""
    kind, metadata = controller.kind, obj["metadata"]
    if not (kind and controller.has_any_finalizer(metadata)):
        return False
    may_have_left = bool(kind.fields) or not selectors.labels_match(kind.labels, metadata.get("labels"))
    return may_have_left and (is_terminating(obj) or controller.cleans_up_on_deselection)


def own_routing(controller: ControllerSpec) -> str:
    """All that decides when the objects of a controller's own kind wake its keys."""
    return repr(
        ("own", controller.name, controller.labels, controller.generation_only, _finalizer(controller))
    )


def _finalizer(controller: ControllerSpec) -> tuple[list[str], bool]:
    return sorted(controller.finalizer_names), controller.cleans_up_on_deselection


def _keyed_by(controller: ControllerSpec) -> str | None:
    """What a controller without a `kind` has keys for."""
    return type_name(controller.fan_out.kind) if controller.fan_out else controller.singleton


def _index_terms(index: Index[Any], obj: Object) -> list[str]:
    try:
        values = index._values(obj, typed(index._declared, obj))
        return [terms.index_term(index, value) for value in dict.fromkeys(values)]
    except InvalidObject as error:
        repeats.log(
            index._id, logging.WARNING, "every query of an index finds an invalid object", error=str(error)
        )
        return [terms.invalid_term(index)]


def _owners(controller: ControllerSpec, cluster: str, metadata: Object) -> Iterable[Key]:
    if fan_out := controller.fan_out:
        owners = ownership.marked_owners(metadata, fan_out.kind)
        return (Key(cluster, owner.namespace, owner.name) for owner in owners)
    return ownership.owner_keys(cluster, metadata, controller.kind) if controller.kind else ()


def _mapped(watch: Watch, key: Key, obj: Object) -> Iterator[Key]:
    for mapped in watch.function(key, typed(watch.declared, obj)) or ():
        if not isinstance(mapped, Key):
            raise TypeError(f"it must return Keys, not {type(mapped).__name__}")
        yield mapped


def _without_env_values(pod: Object) -> Object:
    spec = dict(pod.get("spec") or {})
    for group in _CONTAINER_LISTS:
        if group in spec:
            spec[group] = [
                {**container, "env": [_without(variable, "value") for variable in container["env"]]}
                if container.get("env")
                else container
                for container in spec[group]
            ]
    metadata = dict(pod["metadata"])
    if annotations := metadata.get("annotations"):  # Tools such as kapp keep a copy of the spec in one.
        metadata["annotations"] = {name: text for name, text in annotations.items() if '"env"' not in text}
    return {**pod, "metadata": metadata, "spec": spec}


def _without(mapping: Object, name: str) -> Object:
    return {other: value for other, value in mapping.items() if other != name}
