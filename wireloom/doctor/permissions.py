"""Whether the roles' account has what `wireloom rbac` would grant it."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import product

from ..api.app import App
from ..api.rules import STANDARD_VERBS
from ..client.scope import Scope
from ..fleet.lease_notes import LEASE, USUAL_NAMESPACE, lease_namespace
from ..fleet.shared_caches import cluster_api_kinds
from ..installation.members.roster import Cluster
from ..installation.parallel import map_in_parallel
from ..installation.rbac import rbac_of
from ..manifests.permissions import NON_RESOURCE, READ, Permission
from ..model.errors import ApiError, Forbidden, NotFound
from ..model.kinds import Kind
from ..model.objects import Object
from ..settings import Settings
from .credentials import renewal
from .findings import Finding, Status
from .reviews import ANONYMOUS, Reviews, account_of
from .served_schemas import ServedSchemas

_SERVICE_ACCOUNT = Kind("v1", "ServiceAccount")
_IDENTITY = Permission("", "", "namespaces", "kube-system", "get")
_REVIEWS_AT_ONCE = 4


class PermissionCheck:
    """`account` is that of --service-account, which counts only at home. A member's is in its Secret."""

    def __init__(self, apps: Sequence[App], settings: Settings, account: str, timeout: float) -> None:
        self._apps = apps
        self._settings = settings
        self._account = account
        self._timeout = timeout

    def run(self, cluster: Cluster) -> Finding:
        reviews = Reviews(cluster.client, self._timeout)
        if (user := reviews.user()) == ANONYMOUS:
            message = "The server takes our requests as anonymous: it gets no credentials that it knows."
            return Finding("fault", "credentials", message, renewal(cluster))
        own = account_of(user)
        other = self._other_account(cluster, own) if cluster.member.is_home else ""
        whose = _whose(cluster, user, other)
        if other and self._exists(cluster, other) is False:
            message = f"The service account {other} does not exist."
            return Finding("fault", "permissions", message, self._remedy(cluster, other))
        needed = self._needed(cluster, other or own)
        try:
            ask = partial(reviews.allows, account=other)
            answers = map_in_parallel(ask, needed, at_once=_REVIEWS_AT_ONCE)
        except ApiError as error:
            remedy = "Run this as an administrator, or in a Pod of the roles." if other else ""
            remedy = (
                remedy or "Let every user create SelfSubjectAccessReviews, as Kubernetes does by default."
            )
            return Finding(
                "unchecked", "permissions", f"Those of {whose} cannot be reviewed: {error}", remedy
            )
        if not (missing := [one for one, is_allowed in zip(needed, answers, strict=True) if not is_allowed]):
            return Finding("ok", "permissions", f"All {len(needed)} are granted to {whose}.")
        status: Status = "warning" if all(map(self._is_optional, missing)) else "fault"
        message = f"{len(missing)} of {len(needed)} are not granted to {whose}."
        if status == "warning":
            message += (
                " The roles run without them, but lack this cluster's identity or Cluster API's labels."
            )
        remedy = self._remedy(cluster, other or own)
        return Finding(status, "permissions", message, remedy, tuple(_in_words(missing)))

    def _other_account(self, home: Cluster, own: str) -> str:
        """The roles' account, if it is not the caller's. A person's own rights say nothing of that one's."""
        if self._account or own:
            return self._account if self._account != own else ""
        namespace = next(iter(self._settings.only_namespace), USUAL_NAMESPACE)
        usual = f"{namespace}/{self._settings.installation}"
        return usual if self._exists(home, usual) else ""

    def _exists(self, cluster: Cluster, account: str) -> bool | None:
        namespace, _, name = account.partition("/")
        try:
            return bool(cluster.client.get(_SERVICE_ACCOUNT, namespace, name, timeout=self._timeout))
        except NotFound:
            return False
        except Forbidden:
            return None

    def _needed(self, cluster: Cluster, account: str) -> list[Permission]:
        settings, scope = self._settings, Scope.of(self._settings)
        manifests = rbac_of(
            self._apps,
            settings,
            at_home=cluster.member.is_home,
            installation=settings.installation,
            namespace=account.partition("/")[0],
        )
        leases = lease_namespace(settings), LEASE.group, "leases"

        def is_needed(one: Permission) -> bool:
            if cluster.member.is_home and (one.namespace, one.group, one.resource) == leases:
                return not scope.read_only  # --only-cluster does not withhold leader election's writes.
            return scope.may_write(cluster.name) or (one.verb in READ and not _is_stream(one))

        def is_another_platforms(one: Permission) -> bool:
            """Such as OpenShift's `use`, in a cluster that is no OpenShift."""
            is_special = one.group not in ("", "*", NON_RESOURCE) and one.verb not in (*STANDARD_VERBS, "*")
            return is_special and not ServedSchemas(cluster.client, self._timeout).has_group(one.group)

        return sorted(
            one for one in set(_granted_by(manifests)) if is_needed(one) and not is_another_platforms(one)
        )

    def _is_optional(self, permission: Permission) -> bool:
        groups = {kind.group for kind in cluster_api_kinds(self._settings)}
        is_cluster_api = permission.group in groups and permission.resource == "clusters"
        return permission == _IDENTITY or (is_cluster_api and permission.verb in ("list", "watch"))

    def _remedy(self, cluster: Cluster, account: str) -> str:
        words = [] if cluster.member.is_home else ["--for=member"]
        words += [f"--service-account={account}"] if account else []
        command = shlex.join(["wireloom", "rbac", "APP...", *words])
        # The roles that it prints replace the present ones, so an APP that is left out loses its rights.
        remedy = f"Apply there what `{command}` prints for all the roles' APPs and settings"
        if not account:
            return f"{remedy}, and use its account or bind its roles to this user."
        if cluster.member.is_home:
            return f"{remedy}, or upgrade the chart."
        return f"{remedy}, or run `wireloom cluster add --create-account` again."


def _whose(cluster: Cluster, user: str, other: str) -> str:
    if other:
        return f"the service account {other}" + (f" (asked as {user})" if user else "")
    if account := account_of(user):
        return f"the service account {account}"
    if not cluster.member.is_home:
        return f"the user {user}" if user else f"the user of the {cluster.source}"
    return f"{f'you, {user}' if user else 'you'} (if the roles run as another, give --service-account)"


def _is_stream(permission: Permission) -> bool:
    return permission.resource in ("pods/exec", "pods/portforward")


def _granted_by(manifests: Sequence[Object]) -> Iterator[Permission]:
    """A rule holds where its binding is, which for a clean-up ClusterRole is one namespace."""
    roles = {
        (one["metadata"].get("namespace", ""), one["metadata"]["name"]): one["rules"]
        for one in manifests
        if "rules" in one
    }
    for binding in (one for one in manifests if "roleRef" in one):
        place, role = binding["metadata"].get("namespace", ""), binding["roleRef"]
        for rule in roles[place if role["kind"] == "Role" else "", role["name"]]:
            groups = rule.get("apiGroups", [NON_RESOURCE])
            resources = rule.get("resources") or rule["nonResourceURLs"]
            for parts in product(groups, resources, rule.get("resourceNames", [""]), rule["verbs"]):
                yield Permission(place, *parts)


def _in_words(permissions: Iterable[Permission]) -> Iterator[str]:
    verbs = defaultdict(list)
    for one in permissions:
        resource, slash, subresource = one.resource.partition("/")
        target = f"{resource}.{one.group}{slash}{subresource}" if one.group else one.resource
        target = one.resource if one.group == NON_RESOURCE else target
        target += f" named {one.name}" if one.name else ""
        verbs[target + (f" in namespace {one.namespace}" if one.namespace else "")].append(one.verb)
    return (f"{', '.join(some)} on {target}" for target, some in verbs.items())
