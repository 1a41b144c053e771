"""What the home cluster's caches hold that bears on registration."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ...api.cache_specs import cache_ids
from ...model.kinds import Kind
from ...model.objects import Object
from ...settings import Settings
from ...store.cache.caches import Caches
from ..cluster_profiles import is_profile, profile_kinds
from ..secret_formats import cluster_api_name, format_of, is_registering
from ..shared_caches import cluster_api_kinds, secret_kind
from .secret_finalizer import manager_of

_FORBIDDEN = "(403)"  # A cache keeps its last error as text, which has the HTTP status in this form.


@dataclass(frozen=True)
class Inventory:
    """Secrets here are their metadata alone, and include the ClusterProfiles."""

    registering: Sequence[Object]
    leaving: Sequence[Object]  # terminating, marked for removal, or ours and no longer qualifying
    clusters: Mapping[tuple[str, str], Object]  # Cluster API's, by namespace and name
    clusters_known: bool  # Whether Cluster API's objects are listed, or never will be.

    def cluster_beside(self, secret: Object) -> Object:
        """Empty if there is none."""
        if is_profile(secret):
            return {}
        return self.clusters.get((secret["metadata"]["namespace"], cluster_api_name(secret)), {})


def take_inventory(caches: Caches, home: str, settings: Settings) -> Inventory | None:
    """None until the Secrets and ClusterProfiles have synced: a missing one would count as removed."""
    states = caches.states(home)
    synced = {state.cache for state in states if state.status == "synced"}
    # Missing roles may last, so registration goes on without Cluster API. After any other error it waits,
    # or members would lose their labels and pauses. One version is enough, as a conversion may be broken.
    answered = {state.cache for state in states if state.status != "syncing" or _FORBIDDEN in state.error}
    has_whole_version = any(_ids([kind]) <= synced for kind in cluster_api_kinds(settings))
    served = {state.cache for state in states if state.status != "absent"}
    secret_caches, cluster_caches = _ids([secret_kind(settings)]), _ids(cluster_api_kinds(settings))
    absent = {state.cache for state in states if state.status == "absent"}
    profile_versions = [_ids([kind]) for kind in profile_kinds(settings)]
    profile_caches = next((ids for ids in profile_versions if ids <= synced), set())
    profiles_known = profile_caches or all(ids <= absent for ids in profile_versions)
    if not (secret_caches <= synced and profiles_known):
        return None

    def objects(ids: Iterable[str]) -> Iterator[Object]:
        return (obj for id in sorted(ids) for obj in caches.objects(home, id))

    secrets = [
        secret
        for secret in objects(secret_caches | profile_caches)
        if format_of(secret, settings) or manager_of(secret) == settings.installation
    ]
    clusters = objects(cluster_caches & (synced if has_whole_version else served))
    return Inventory(
        registering=[secret for secret in secrets if is_registering(secret, settings)],
        leaving=[secret for secret in secrets if not is_registering(secret, settings)],
        clusters={(one["metadata"]["namespace"], one["metadata"]["name"]): one for one in clusters},
        clusters_known=has_whole_version or cluster_caches <= answered,
    )


def _ids(kinds: Iterable[Kind]) -> set[str]:
    return {id for kind in kinds for id in cache_ids(kind).values()}
