"""ClusterProfiles, which register clusters as kubeconfig Secrets do. They are never written to."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from ..kube.auth.access import Access
from ..kube.client import KubeClient
from ..kube.config.cluster_profile import PROVIDER_LISTS, Provider, load_providers, parse_cluster_profile
from ..kube.config.trust import Trust
from ..model.errors import NotFound, NotServed, UsageError
from ..model.kinds import Kind
from ..model.names import digest
from ..model.objects import Object
from ..settings import FleetSettings

DIGEST_MARK = "#"  # begins each `access_version`, and no resource version
_GROUP, _KIND = "multicluster.x-k8s.io", "ClusterProfile"
_VERSIONS = ("v1alpha1", "v1alpha2")  # Only the first shows credentialProviders, so it is preferred.


def profile_kinds(settings: FleetSettings) -> list[Kind]:
    """None without a provider file. Only metadata is cached, since a plugin's variables can be secret."""
    if not settings.clusterprofile_provider_file:
        return []
    named = settings.clusterprofile_namespace or settings.secret_namespace
    namespaces = () if "*" in named else named
    return [Kind(f"{_GROUP}/{one}", _KIND, namespaces=namespaces, metadata_only=True) for one in _VERSIONS]


def is_profile(obj: Object) -> bool:
    return obj.get("kind") == _KIND


def providers(settings: FleetSettings) -> list[Provider]:
    """Raises UsageError if the file is of no use. A process reads it once."""
    if path := settings.clusterprofile_provider_file:
        return _load_once(path)
    if settings.clusterprofile_namespace:
        raise UsageError("--clusterprofile-namespace needs --clusterprofile-provider-file, for credentials")
    return []


def profile_access(profile: Object, settings: FleetSettings, trust: Trust) -> Access:
    return parse_cluster_profile(profile, providers(settings), trust)


def access_version(profile: Object) -> str:
    """Changes only with the way to the cluster, while the resource version follows each health report."""
    status = profile.get("status") or {}
    return DIGEST_MARK + digest([status.get(field) for field in PROVIDER_LISTS])


def get_profile(
    home: KubeClient, settings: FleetSettings, namespace: str, name: str, *, timeout: float
) -> Object:
    if not (kinds := profile_kinds(settings)):
        raise NotFound("this process lacks the watchers' --clusterprofile-provider-file", code=404)
    for kind in kinds[:-1]:
        with suppress(NotServed):
            return home.get(kind, namespace, name, timeout=timeout)
    return home.get(kinds[-1], namespace, name, timeout=timeout)


def list_profiles(home: KubeClient, settings: FleetSettings, *, timeout: float = 30) -> Iterator[Object]:
    """Read live. There are none where the CRD is missing."""
    for kind in profile_kinds(settings):
        with suppress(NotServed):
            for namespace in kind.namespaces or [""]:
                yield from home.list(kind, namespace, timeout=timeout)
            return


_load_once = cache(load_providers)
