"""The cached objects of one kind across the fleet, and where that answer is in doubt."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..api.cache_specs import cache_id, is_deselected_cache
from ..model import selectors
from ..model.keys import Key
from ..model.kinds import Kind
from ..model.objects import Object, key_of
from ..model.sensitive import unmarked
from ..model.versions import is_older
from ..settings import GetSettings
from ..store import Store
from ..store.cache.caches import CacheState
from .cluster_rows import ClusterRow, member_rows
from .kind_names import GroupKind, resolve


class KindCaches(NamedTuple):
    kind: GroupKind
    synced: list[CacheState]
    doubts: dict[str, list[str]]  # the clusters whose answer may be incomplete, by the reason


def find_caches(store: Store, kind_name: str, only: GetSettings) -> KindCaches:
    fleet = member_rows(store)
    states = {
        cluster.name: [one for one in store.caches.states(cluster.name) if not is_deselected_cache(one.cache)]
        for cluster in fleet
    }
    kind = resolve(kind_name, (state for group in states.values() for state in group))
    found = KindCaches(kind, [], defaultdict(list))
    for cluster in fleet:
        if only.cluster in ("", cluster.name):
            own = [state for state in states[cluster.name] if GroupKind.of(state) == kind]
            found.synced.extend(state for state in own if state.status == "synced")
            if doubt := _doubt(cluster, own, only.namespace):
                found.doubts[doubt].append(cluster.name)
    return found


def _doubt(cluster: ClusterRow, caches: Sequence[CacheState], namespace: str) -> str:
    """Why the cluster may have objects that its caches do not show, if there is a reason."""
    if not caches and cluster.ready:
        return "is not cached"
    whole = [state for state in caches if _is_whole(state, namespace) and state.status != "syncing"]
    needed = whole or caches
    errors = [state.error for state in needed] if cluster.caches_are_followed else [cluster.error]
    error = next(filter(None, errors), "")
    if not caches or any(state.status == "syncing" for state in needed):
        return f"has not synced: {error or cluster.error}".removesuffix(": ")
    if error:
        return f"may be out of date: {error}"
    if not whole and any(state.status == "synced" for state in caches):
        return "is cached only for some namespaces, labels or fields"
    return ""


def _is_whole(state: CacheState, namespace: str) -> bool:
    api_version, _, kind = state.kind.rpartition("/")
    return state.cache in (state.kind, cache_id(Kind(api_version, kind), namespace))


def read_objects(
    store: Store, caches: Iterable[CacheState], name: str | None, only: GetSettings
) -> dict[Key, Object]:
    """Each object once, however many caches have it, and in its newest version."""
    newest: dict[Key, Object] = {}
    for state in caches:
        for obj in map(unmarked, store.caches.objects(state.cluster, state.cache)):
            key = key_of(state.cluster, obj)
            elsewhere = only.namespace and key.namespace and key.namespace != only.namespace
            if elsewhere or (name and key.name != name):
                continue
            if key not in newest or is_older(_version(newest[key]), _version(obj)):
                newest[key] = obj
    return {
        key: newest[key]
        for key in sorted(newest)
        if selectors.labels_match(only.selector, newest[key]["metadata"].get("labels"))
    }


def _version(obj: Object) -> str:
    return str(obj["metadata"]["resourceVersion"])
