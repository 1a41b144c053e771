"""Taking an installation's finalizers off a cluster that has left the fleet."""

from collections.abc import Callable, Mapping
from contextlib import suppress

from ... import output
from ...fleet import secret_formats
from ...fleet.identity import identity_of
from ...kube.auth.access import Access
from ...kube.client import KubeClient
from ...model.errors import WireloomError
from ...model.objects import Object
from ...settings import FleetSettings
from ...store.membership.home_pin import ClusterId
from ..finalizer_release import limited, objects_with_finalizer, release, release_bindings
from ..home import cluster_id
from ..lease_lock import FinalizerScope, LeaseLock
from ..parallel import map_in_parallel
from ..webhooks.configurations import Configurations
from .kubeconfig_secrets import KubeconfigSecrets, path_of
from .roster import CLUSTERS_AT_ONCE

PROBE_TIMEOUT = 5.0


class MemberRelease:
    """Removes our webhooks and finalizers from a cluster, unless it is still in the fleet another way."""

    def __init__(
        self, secrets: KubeconfigSecrets, fleet: FleetSettings, installation: str, cluster: str
    ) -> None:
        self._secrets = secrets
        self._fleet = fleet
        self._installation = installation
        self._cluster = cluster

    def run(self, access: Callable[[], Access], labels: Mapping[str, str], *, must_have_leases: bool) -> None:
        """`access` is asked only if there can be something to remove. `labels` are the cluster's."""
        webhooks = Configurations(self._secrets.home, self._fleet, self._installation)
        if not ((scopes := self._scopes(must_have_leases)) or webhooks.has_secret()):
            return
        installation, cluster, released = self._installation, self._cluster, 0
        with KubeClient(access()) as api:
            if other := self._other_way_to(cluster_id(api.access, identity_of(api, timeout=PROBE_TIMEOUT))):
                output.say(
                    f"Left the finalizers in the cluster, which is still in the fleet through {other}."
                )
                return
            for configuration in webhooks.remove_from(api):
                output.say(f"Deleted {configuration} in {cluster}.")
            for controller, scope in scopes:
                for obj in objects_with_finalizer(
                    api, controller, scope, installation=installation, cluster=cluster, labels=labels
                ):
                    release(api, obj, scope.finalizer, manager=installation)
                    released += 1
            release_bindings(api, scopes, installation=installation, at_home=False)
        output.say(
            f"Took {released} finalizers of installation {installation} off {cluster}, with no clean-up."
        )

    def _scopes(self, must_have_leases: bool) -> list[tuple[str, FinalizerScope]]:
        """Each with its controller. Those of other installations are only reported."""
        lease_lock, scopes, has_leases = LeaseLock(self._secrets.home, self._fleet), [], False
        for record in lease_lock.read().values():
            in_members = [scope for scope in sorted(record.scopes) if not scope.home_only]
            if record.holder and record.holder.installation == self._installation:
                only = self._fleet.only_namespace
                scopes += [(record.controller, part) for one in in_members for part in limited(one, only)]
                if any(limited(one, only) != [one] for one in in_members):
                    output.note(f"Any finalizers of {record.controller} outside --only-namespace stay.")
                has_leases = True
            elif in_members:
                output.note(f"Any finalizers of controller {record.controller} are left to {record.holder}.")
        if must_have_leases and not has_leases:
            raise WireloomError(
                f"installation {self._installation} has no Lease in namespace {lease_lock.namespace} "
                "to name its finalizers: give the roles' --installation and --lease-namespace"
            )
        return scopes

    def _other_way_to(self, member: ClusterId) -> str:
        """A cluster may have had two Secrets, or be the home cluster itself."""
        if are_same(member, identify(self._secrets.home.access)):
            return "the home kubeconfig"
        others = [one for one in self._secrets.all() if secret_formats.is_registering(one, self._fleet)]

        def leads_there(secret: Object) -> bool:
            return bool((access := stored_access(secret, self._fleet)) and are_same(member, identify(access)))

        verdicts = zip(others, map_in_parallel(leads_there, others, at_once=CLUSTERS_AT_ONCE), strict=True)
        return next((f"the {one['kind']} {path_of(one)}" for one, is_same in verdicts if is_same), "")


def stored_access(secret: Object, fleet: FleetSettings) -> Access | None:
    with suppress(WireloomError):
        return secret_formats.access_of(secret, fleet)
    return None


def identify(access: Access) -> ClusterId:
    """A cluster that does not answer is known by its address alone."""
    with KubeClient(access) as api, suppress(WireloomError):
        return cluster_id(access, identity_of(api, timeout=PROBE_TIMEOUT))
    return cluster_id(access, "")


def are_same(one: ClusterId, other: ClusterId) -> bool:
    return one.identity == other.identity if one.identity and other.identity else one.address == other.address
