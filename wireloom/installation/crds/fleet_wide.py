"""Writing CRDs into the home cluster and every member."""

from collections.abc import Sequence
from contextlib import closing

from ...fleet.connections import Connections
from ...fleet.registration.decision import UNUSABLE
from ...model.errors import Forbidden, WireloomError
from ...model.objects import Object
from ...settings import Settings
from ...store.membership.registry import Member
from ..members.roster import CLUSTERS_AT_ONCE, Cluster, Roster, find_roster
from ..parallel import map_in_parallel
from .admin_contexts import AdminContexts
from .installer import FAILED, CrdInstaller, Policy, Result

_REACH_TIMEOUT = 10.0


def apply_crds(
    crds: Sequence[Object], settings: Settings, policy: Policy, admins: AdminContexts, *, only: str = ""
) -> list[Result]:
    """A result for each cluster and CRD, or one for a cluster that cannot be used. `only` is a cluster."""

    def apply_in(cluster: Cluster) -> list[Result]:
        admin, installer, is_home = None, None, cluster.member.is_home
        try:
            admin = None if is_home else admins.connect(cluster, _REACH_TIMEOUT)
            if cluster.error and not admin:
                raise cluster.error
            with admin or cluster.client as client:
                (installer := CrdInstaller(cluster.name, client, policy)).install(crds)
            return installer.results
        except Forbidden as error:
            flag = "--kubeconfig" if is_home else "--from-kubeconfig"
            whose = "the context's" if admin or is_home else "its stored"
            note = f"{whose} credentials may not write CRDs: give an administrator's in {flag} ({error})"
        except WireloomError as error:
            note = str(error)
        return [*(installer.results if installer else ()), Result(cluster.name, "", FAILED, note)]

    with closing(Connections(settings)) as connections:
        home = Cluster(Member(settings.cluster_name, identity=connections.check_home()), connections.home)
        roster = Roster([home], [])
        if only != home.name:
            roster = find_roster(connections, settings, home, timeout=_REACH_TIMEOUT, only=only)
        applied = map_in_parallel(apply_in, roster.clusters, at_once=CLUSTERS_AT_ONCE)
    # A Secret that only repeats a name or a cluster leaves no member without its CRDs.
    refused = (
        Result(one.name, "", FAILED if one.reason == UNUSABLE else "skipped", f"{one.source}: {one.message}")
        for one in roster.refusals
    )
    return [*(result for results in applied for result in results), *refused]
