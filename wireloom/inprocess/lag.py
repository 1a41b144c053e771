"""Whether the watcher has delivered all that the API servers hold."""

from collections.abc import Callable, Iterator

from ..api.cache_specs import CacheSpec
from ..fleet.secret_formats import is_registering, published_ref, stands_for_home
from ..fleet.shared_caches import list_secrets_and_profiles
from ..kube.client import KubeClient
from ..kube.resources import ApiResource
from ..model import nesting
from ..model.errors import NotServed, WireloomError
from ..model.objects import Object, name_of, trimmed, version_of
from ..model.versions import is_older
from ..store.cache.caches import CacheState
from ..store.cache.outside_reads import OutsideReads
from ..store.inspect.reports import Reports
from ..store.membership.registry import Member, title_of
from .engine import Engine

_TIMEOUT = 5.0


class Comparisons:
    """Spares the list for a cache that was current, if neither it nor its kind has changed since.

    `stamps_of(cluster)` gives a function of a kind. Its value must differ after any change to what a list of
    that kind would hold, and is None where that cannot be told.
    """

    def __init__(self, stamps_of: Callable[[str], Callable[[ApiResource], object]]) -> None:
        self.stamps_of = stamps_of
        self.matched: dict[tuple[str, str], object] = {}  # by cluster and cache


def cache_lag(engine: Engine, *, shared: bool, earlier: Comparisons | None = None) -> Iterator[str]:
    """What is behind, in words: of the kinds that controllers declare, and perhaps the `shared` ones."""
    earlier = earlier or Comparisons(lambda cluster: lambda resource: None)
    for member in engine.store.registry.members().values():
        try:
            client = engine.connections.client(member)
        except WireloomError:
            continue  # The watcher cannot use this cluster either.
        stamp_of = earlier.stamps_of(member.name)  # before the lists, so that no change falls in between
        states = {state.cache: state for state in engine.store.caches.states(member.name)}
        for cache in _caches_of(engine, member):
            wanted, state = cache.is_declared or (shared and cache.shared), states.get(cache.id)
            if wanted and not (state and _is_current(engine, client, cache, state, stamp_of, earlier)):
                yield f"{cache.kind} in cluster {member.name}"


def _is_current(
    engine: Engine,
    client: KubeClient,
    cache: CacheSpec,
    state: CacheState,
    stamp_of: Callable[[ApiResource], object],
    earlier: Comparisons,
) -> bool:
    """A cache that cannot be filled is current once it says so."""
    kind, is_failing = cache.kind, state.status == "absent" or bool(state.error)
    try:
        resource = client.resource(kind, timeout=_TIMEOUT)
        if "watch" not in resource.verbs:  # Its objects may never hold still.
            return is_failing or (state.status == "synced" and state.shape == cache.shape)
        place, stamp = (state.cluster, cache.id), stamp_of(resource)
        if stamp is not None and earlier.matched.get(place) == (stamp, state, client):
            return _outside_is_current(engine, client, cache, state.cluster)
        listed = client.list(kind, cache.namespace, labels=kind.labels, fields=kind.fields, timeout=_TIMEOUT)
    except NotServed:
        return state.status == "absent" and not state.error
    except WireloomError:
        return is_failing
    if "Forbidden (403)" in state.error and state.status == "synced":  # Its roles allow a list, and no watch.
        return True
    if is_failing or not _holds(engine, cache, state, listed):
        return False
    earlier.matched[place] = stamp, state, client
    return _outside_is_current(engine, client, cache, state.cluster)


def _holds(engine: Engine, cache: CacheSpec, state: CacheState, listed: list[Object]) -> bool:
    live = {name_of(obj): cache.body(trimmed(obj)) for obj in listed if cache.keeps(obj)}
    stored = {name_of(obj): obj for obj in engine.store.caches.objects(state.cluster, cache.id)}
    return (
        bool(state.resource_version)
        and state.shape == cache.shape
        and live.keys() == stored.keys()
        and all(nesting.same_content(nesting.dump(live[name]), nesting.dump(stored[name])) for name in live)
        and not any(is_older(state.resource_version, version_of(obj)) for obj in live.values())
    )


def _outside_is_current(engine: Engine, client: KubeClient, cache: CacheSpec, cluster: str) -> bool:
    """Whether the keys that have read objects outside the selectors have been woken for their changes."""
    outside = OutsideReads(engine.store.connection, cluster, cache.id)
    if not (cache.has_selectors and (names := outside.prune())):
        return True
    try:
        listed = client.list(
            cache.kind, cache.namespace, fields=cache.fields_covering(names), timeout=_TIMEOUT
        )
    except WireloomError:
        return True  # The watcher cannot follow them either.
    live, known = {name_of(obj): version_of(obj) for obj in listed}, outside.versions()
    return all(known.get(name) == live.get(name, "") for name in names)


def _caches_of(engine: Engine, member: Member) -> Iterator[CacheSpec]:
    """Those of children come last, since the cache of inventories names them."""
    yield from engine.controller_registry.caches(member).values()
    if children := engine.controller_registry.child_caches:
        yield from children.named_by(
            engine.store.caches.objects(member.name, children.inventories.id)
        ).values()


def registry_lag(engine: Engine) -> Iterator[str]:
    """What is behind of the list of clusters."""
    store, settings = engine.store, engine.settings
    if not Reports(store.connection).registry_is_synced():
        yield "the list of clusters"
    members, refused = store.registry.members().values(), {one.secret for one in store.registry.rejections()}
    secrets = {
        published_ref(secret)
        for secret in list_secrets_and_profiles(engine.connections.home, settings)
        if is_registering(secret, settings) and not stands_for_home(secret, settings)
    }
    for secret in secrets ^ {member.secret for member in members if member.secret}:
        if secret.place not in refused:
            yield f"the cluster of {title_of(secret.place)}"


def health_lag(engine: Engine) -> Iterator[str]:
    members = engine.store.registry.members().values()
    return (f"the health of cluster {one.name}" for one in members if not _health_is_known(engine, one))


def _health_is_known(engine: Engine, member: Member) -> bool:
    health = engine.store.registry.health().get(member.name)
    try:
        engine.connections.client(member).version(timeout=_TIMEOUT)
    except WireloomError:
        return health is not None and not health.ready
    states = engine.store.caches.states(member.name)
    is_fit = bool(health and (health.ready or any(state.error for state in states)))
    return is_fit and member.name not in engine.store.locks.exchange().tripped
