"""The caches behind `Kind.ANY`. A cluster's inventories name the kinds, and only children are watched."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from ..model.apply_sets.inventory import Inventory, inventory_kind, is_written_by
from ..model.kinds import Kind
from ..model.objects import Object
from ..model.ownership import OWNER_UID
from .cache_specs import CacheSpec, cache_id
from .controllers import ControllerSpec

_CHILDREN = "~children"  # the end of the id of a ChildCacheSpec


def is_child_cache(id: str) -> bool:
    return id.endswith(_CHILDREN)


@dataclass(frozen=True, kw_only=True)
class MarkedCacheSpec(CacheSpec):
    """Has the objects with a label of ours. No key waits for a change to one that lacks it."""

    @property
    def has_selectors(self) -> bool:
        return False


@dataclass(frozen=True, kw_only=True)
class ChildCacheSpec(MarkedCacheSpec):
    """It is watched for as long as an inventory of the cluster names its kind."""

    @cached_property
    def id(self) -> str:
        return cache_id(self.kind, self.namespace) + _CHILDREN


class ChildCaches:
    """For the controllers that own `Kind.ANY`.

    Roles that are limited to namespaces need a cache for each. `by_namespace` says whether there is one, and
    has both answers, this process's first, if revisions differ in that.
    """

    def __init__(
        self,
        owners: Sequence[ControllerSpec],
        guarded: Callable[[Kind], Kind],
        *,
        only_namespaces: Sequence[str],
        by_namespace: Sequence[bool],
    ) -> None:
        self._owners = owners
        self._guarded = guarded
        self._by_namespace = by_namespace
        self._remembered = lru_cache(maxsize=4096)(self._spec)
        kind = guarded(inventory_kind(only_namespaces))
        self.inventories = MarkedCacheSpec(kind=kind, namespace=kind.namespaces[0], full=True, owners=owners)

    def of(self, kind: Kind, namespace: str) -> CacheSpec:
        """The cache that a child of this type and namespace is in."""
        return self._remembered(kind.api_version, kind.kind, namespace if self._by_namespace[0] else "")

    def named_by(self, inventories: Iterable[Object]) -> dict[str, CacheSpec]:
        """Another installation's inventories are left out, since it may have other rights."""
        names = [name for owner in self._owners for name in owner.declared_names]
        ours = (obj for obj in inventories if is_written_by(obj, names))
        entries = {entry for obj in ours for entry in Inventory.of(obj).entries}
        caches = (
            self._remembered(one.kind.api_version, one.kind.kind, one.namespace if is_apart else "")
            for one in entries
            for is_apart in self._by_namespace
        )
        return {cache.id: cache for cache in caches}

    def _spec(self, api_version: str, kind: str, namespace: str) -> CacheSpec:
        marked = replace(self._guarded(Kind(api_version, kind)), labels=OWNER_UID)
        return ChildCacheSpec(kind=marked, namespace=namespace, full=True, owners=self._owners)
