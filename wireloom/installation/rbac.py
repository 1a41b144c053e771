"""What a whole installation needs in a cluster: its operators' permissions, and the runtime's own."""

from collections.abc import Iterator, Sequence

from ..api.app import App
from ..api.declarations import HOME
from ..fleet.cluster_profiles import profile_kinds
from ..fleet.lease_notes import LEASE, lease_namespace
from ..fleet.shared_caches import always_on, cluster_api_kinds, secret_kind
from ..manifests import rbac
from ..manifests.permissions import (
    READ,
    Permission,
    allow,
    in_namespaces,
    of_handlers,
    of_operators,
    to_outlast_namespaces,
)
from ..model.builtin_kinds import plural_of
from ..model.events import EVENT
from ..model.kinds import NAMESPACE, Kind
from ..model.objects import Object
from ..settings import FleetSettings
from .webhooks.configurations import KINDS, configuration_name, secret_name


def rbac_of(
    apps: Sequence[App],
    settings: FleetSettings,
    *,
    at_home: bool,
    installation: str = "wireloom",
    namespace: str = "",
    account: str = "",
) -> list[Object]:
    """Manifests for the home cluster or for a member.

    `account` defaults to the installation's name, and its `namespace` to the first --only-namespace, if any.
    """
    only = settings.only_namespace
    permissions = [
        *_of_runtime(settings, at_home=at_home),
        *of_operators(apps, at_home=at_home, installation=installation, only=only),
    ]
    permissions += of_webhook(apps, settings, at_home=at_home, installation=installation)
    if at_home and settings.secret_finalizer and not only:
        permissions += to_outlast_namespaces(secret_kind(settings), installation, at_home=True)
    role = f"{installation}-{'home' if at_home else 'member'}"
    namespace = namespace or next(iter(only), "wireloom")
    manifests = rbac.manifests(permissions, role=role, namespace=namespace, account=account or installation)
    return [one for one in manifests if not (only and one["kind"] == "Namespace")]


def _of_runtime(settings: FleetSettings, *, at_home: bool) -> Iterator[Permission]:
    for kind in always_on(settings).shared:
        yield from allow(kind, READ)
    if not settings.only_namespace:  # No Role there allows this, and a cluster is then known by its address.
        yield from allow(NAMESPACE, ["get"], names=["kube-system"])  # Its UID is the cluster's identity.
    if at_home:
        yield from _of_registration(settings)
        leases = in_namespaces(LEASE, [lease_namespace(settings)])
        yield from allow(leases, ["list", "create", "patch", "delete"])
    elif settings.clustername_configmap:
        config_map = Kind("v1", "ConfigMap", namespaces=["default"])
        yield from allow(config_map, ["get", "create", "patch"], names=["clustername"])


def of_webhook(
    apps: Sequence[App], settings: FleetSettings, *, at_home: bool, installation: str
) -> Iterator[Permission]:
    """A webhook configuration can read or change any write, so it takes a handler or the URL to get one."""
    is_asked_for = bool(settings.webhook_url)
    yield from of_handlers(apps, with_optional=is_asked_for, only=settings.only_namespace)
    handlers = [one for app in apps for one in app._handlers if is_asked_for or not one.optional]
    if not (handlers or is_asked_for):
        return
    phases = {one.phase for one in handlers if at_home or one.clusters is not HOME}
    # An apply, unlike a POST, names its object, so RBAC can limit even a create to that name.
    for phase, kind in KINDS.items():
        for verb in ["get", "delete", *(["create", "patch"] if phase in phases else [])]:
            yield Permission("", kind.group, plural_of(kind), configuration_name(installation), verb)
    for verb in ["get", "create", "patch", "delete"] if at_home else ():
        yield Permission(lease_namespace(settings), "", "secrets", secret_name(installation), verb)


def _of_registration(settings: FleetSettings) -> Iterator[Permission]:
    secret = secret_kind(settings)
    yield from allow(secret, READ)
    if settings.secret_finalizer or settings.clustername_configmap:  # either marks the Secret as ours
        yield from allow(secret, ["patch"])
    yield from allow(in_namespaces(EVENT, secret.namespaces), ["get", "create"])
    for kind in cluster_api_kinds(settings):
        yield from allow(kind, ["list", "watch"])
    yield from of_profiles(settings)


def of_profiles(settings: FleetSettings) -> Iterator[Permission]:
    for kind in profile_kinds(settings):
        yield from allow(kind, READ)
        yield from allow(in_namespaces(EVENT, kind.namespaces), ["get", "create"])
