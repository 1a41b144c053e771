"""`wireloom get`: the cached objects of one kind, across the fleet."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Annotated

import typer

from ... import output
from ...api.cache_specs import cache_id, is_deselected_cache
from ...installation.private_redis import open_store
from ...model import selectors
from ...model.errors import WireloomError
from ...model.keys import Key
from ...model.kinds import Kind
from ...model.objects import Object, is_terminating, key_of
from ...model.text import printable
from ...model.versions import is_older
from ...observability import cluster_rows
from ...observability.cluster_rows import ClusterRow
from ...settings import GetSettings, StoreSettings
from ...store import Store
from ...store.cache.caches import CacheState
from .kind_names import GroupKind, resolve


def get(
    kind: Annotated[str, typer.Argument(metavar="KIND", help="As in pods, Pod, po or widgets.example.com.")],
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Only objects of this name.")] = None,
    *,
    where: StoreSettings,
    options: GetSettings,
) -> None:
    """List cached objects, in every cluster and namespace.

    No API server is asked. Clusters whose answer is missing, partial or old are named on stderr.
    """
    selectors.parse_labels(options.selector)
    store = open_store(where)
    if options.cluster:
        cluster_rows.require_cluster(store, options.cluster)
    fleet = cluster_rows.member_rows(store)
    states = {
        cluster.name: [
            state for state in store.caches.states(cluster.name) if not is_deselected_cache(state.cache)
        ]
        for cluster in fleet
    }
    wanted = resolve(kind, (state for group in states.values() for state in group))

    caches: list[CacheState] = []
    doubts: dict[str, list[str]] = defaultdict(list)
    for cluster in fleet:
        if options.cluster in ("", cluster.name):
            own = [state for state in states[cluster.name] if GroupKind.of(state) == wanted]
            caches += own
            if doubt := _doubt(cluster, own, options.namespace):
                doubts[doubt].append(cluster.name)
    for doubt, clusters in doubts.items():
        output.note(f"Warning: in {', '.join(clusters)}, {wanted} {doubt}")
    if not options.cluster:
        cluster_rows.note_if_incomplete(store)

    synced = [state for state in caches if state.status == "synced"]
    if doubts and not synced:
        raise WireloomError(f"no cache of {wanted} can answer: see `wireloom status`")
    if not synced:
        output.note(f"{options.cluster or 'The fleet'} does not serve {wanted}: is its CRD installed?")
    found = _read(store, synced, name, options)
    among = " in the caches that can answer" if doubts else ""
    if name and not found:
        raise WireloomError(f"no {wanted} named {name!r} was found{among}")
    _print(found, options.output)
    if synced and not found and options.output in ("table", "wide"):
        output.note(f"No {wanted} was found{among}.")


def _doubt(cluster: ClusterRow, caches: Sequence[CacheState], namespace: str) -> str:
    """Why the cluster may have objects that its caches do not show, if there is a reason."""
    if not caches and cluster.ready:
        return "is not cached"
    whole = [state for state in caches if _is_whole(state, namespace) and state.status != "syncing"]
    needed = whole or caches
    error = next((state.error for state in needed if state.error), "") if cluster.watcher else cluster.error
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


def _read(
    store: Store, caches: Iterable[CacheState], name: str | None, only: GetSettings
) -> dict[Key, Object]:
    """Each object once, however many caches have it, and in its newest version."""
    newest: dict[Key, Object] = {}
    for state in caches:
        for obj in store.caches.objects(state.cluster, state.cache):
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


def _print(objects: dict[Key, Object], style: str) -> None:
    located = (obj | {"cluster": key.cluster} for key, obj in objects.items())
    if style == "json":
        output.print_json(located)
    elif style == "yaml":
        output.print_yaml(located)
    elif style == "name":
        for key in objects:
            print(printable(str(key)))
    elif objects:
        rows = (
            {"cluster": key.cluster, "namespace": key.namespace, "name": key.name}
            | {"status": _status(obj), "age": _age(obj), "labels": obj["metadata"].get("labels")}
            for key, obj in objects.items()
        )
        namespace = ["namespace"] if any(key.namespace for key in objects) else []
        labels = ["labels"] if style == "wide" else []
        output.print_columns(rows, "cluster", *namespace, "name", "status", "age", *labels)


def _status(obj: Object) -> str:
    """A custom kind's status can have any shape."""
    if is_terminating(obj):
        return "Terminating"
    match obj.get("status"):
        case {"phase": str(phase)}:
            return phase
        case {"conditions": list(conditions)}:
            for condition in conditions:
                if isinstance(condition, dict) and condition.get("type") == "Ready":
                    return "Ready" if condition.get("status") == "True" else "NotReady"
    return ""


def _age(obj: Object) -> str:
    created = obj["metadata"].get("creationTimestamp")
    return (
        output.duration((datetime.now(UTC) - datetime.fromisoformat(created)).total_seconds())
        if created
        else ""
    )
