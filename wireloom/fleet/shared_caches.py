"""The caches that are always on."""

import dataclasses
from collections.abc import Iterator, Sequence

from ..api.cache_plan import AlwaysOn
from ..api.namespace_limit import within
from ..kube.client import KubeClient
from ..model.builtin_kinds import is_cluster_scoped
from ..model.errors import Forbidden, UsageError
from ..model.kinds import Kind
from ..model.objects import Object
from ..settings import FleetSettings
from .cluster_profiles import list_profiles, profile_kinds
from .views import indexes
from .views.indexes import SHARED

_CLUSTER_API_VERSIONS = ("v1beta1", "v1beta2")  # A release of Cluster API may serve only one.


def always_on(settings: FleetSettings) -> AlwaysOn:
    shared = _shared_kinds(settings.shared_cache)
    return AlwaysOn(
        shared=list(_limited(shared, settings.only_namespace)) if settings.only_namespace else shared,
        declared_shared=shared,
        indexes=[
            indexes.TOPOLOGY_BY_NAME,
            indexes.POD_BY_NODE_NAME,
            indexes.DAEMON_BY_HOST,
            indexes.ENDPOINT_BY_PORT,
        ],
        at_home=[secret_kind(settings), *cluster_api_kinds(settings), *profile_kinds(settings)],
    )


def secret_kind(settings: FleetSettings) -> Kind:
    return Kind(
        "v1", "Secret", namespaces=() if "*" in settings.secret_namespace else settings.secret_namespace
    )


def _list_secrets(home: KubeClient, settings: FleetSettings, *, timeout: float = 30) -> Iterator[Object]:
    """Every Secret in the namespaces where kubeconfig Secrets may be, read live."""
    kind = secret_kind(settings)
    for namespace in kind.namespaces or [""]:
        yield from home.list(kind, namespace, timeout=timeout)


def list_secrets_and_profiles(
    home: KubeClient, settings: FleetSettings, *, timeout: float = 30
) -> Iterator[Object]:
    """All that may register a cluster, read live."""
    for listing, what, flag in (
        (_list_secrets, "kubeconfig Secrets", "--secret-namespace"),
        (list_profiles, "ClusterProfiles", "--clusterprofile-namespace"),
    ):
        try:
            yield from listing(home, settings, timeout=timeout)
        except Forbidden as error:
            message = f"the {what} may not be listed ({error}): use an account that may, or correct {flag}"
            raise Forbidden(message, code=error.code, reason=error.reason) from None


def cluster_api_kinds(settings: FleetSettings) -> list[Kind]:
    beside = secret_kind(settings).namespaces
    return [Kind(f"cluster.x-k8s.io/{one}", "Cluster", namespaces=beside) for one in _CLUSTER_API_VERSIONS]


def _shared_kinds(rules: Sequence[str]) -> list[Kind]:
    kinds, off = dict(SHARED), set()
    for rule in rules:
        name, _, change = rule.partition(":")
        try:
            if name not in kinds:
                raise UsageError(f"no shared cache is called {name!r}: choose from {', '.join(SHARED)}")
            if change == "off":
                off.add(name)
            else:
                kinds[name] = _narrowed(name, kinds[name], change)
        except UsageError as error:
            raise UsageError(f"--shared-cache {rule}: {error}") from None
    return [kind for name, kind in kinds.items() if name not in off]


def _limited(kinds: Sequence[Kind], only: Sequence[str]) -> Iterator[Kind]:
    """A cluster is ready only once its shared caches are, so those that a Role cannot allow are off."""
    for kind in kinds:
        if not is_cluster_scoped(kind) and (namespaces := within(kind.namespaces, only)):
            yield dataclasses.replace(kind, namespaces=namespaces)


def _narrowed(name: str, kind: Kind, change: str) -> Kind:
    """A repeated option adds to the earlier one, as a comma would."""
    option, _, value = change.partition("=")
    if option not in ("namespaces", "labels", "fields") or not value.strip():
        raise UsageError(f"after '{name}:' write off, namespaces=A,B, labels=SELECTOR or fields=SELECTOR")
    if option == "labels":
        return dataclasses.replace(kind, labels=f"{kind.labels},{value}".removeprefix(","))
    if option == "fields":
        return dataclasses.replace(kind, fields=f"{kind.fields},{value}".removeprefix(","))
    if is_cluster_scoped(kind):
        raise UsageError(f"{name} are in no namespace: narrow them by labels= or fields=")
    return dataclasses.replace(kind, namespaces=[*kind.namespaces, *map(str.strip, value.split(","))])
