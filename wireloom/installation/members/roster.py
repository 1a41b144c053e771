"""The fleet as registration would find it, read from the home cluster and not from Redis."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from ...fleet.cluster_profiles import is_profile
from ...fleet.connections import Connections
from ...fleet.identity import identity_of
from ...fleet.registration.decision import UNUSABLE, Candidate, decide
from ...fleet.secret_formats import (
    access_of,
    cluster_name,
    is_registering,
    labels_of,
    may_label_home,
    ref_of,
    stands_for_home,
)
from ...fleet.shared_caches import list_secrets_and_profiles
from ...kube.auth.exec_plugins import Grant
from ...kube.client import KubeClient
from ...kube.config.cluster_profile import NoProvider
from ...model.errors import UsageError, WireloomError
from ...model.objects import Object
from ...settings import FleetSettings
from ...store.membership.registry import Member, title_of
from ..parallel import map_in_parallel

CLUSTERS_AT_ONCE = 64
NO_PROVIDER = "NoProvider"  # the reason for a ClusterProfile that may be meant for other consumers
_TURN_PATIENCE = 120.0  # Credential plugins run a few at a time, and a command gets no second attempt.


@dataclass(frozen=True)
class Cluster:
    """A member with its client. `error` is why it has not answered."""

    member: Member
    client: KubeClient
    source: str = ""  # what registers it, as in "Secret wireloom/edge1-kubeconfig"; empty at home
    error: WireloomError | None = None
    grant: Grant | None = None  # the credentials that it was asked with, if there were any to be had

    @property
    def name(self) -> str:
        return self.member.name


@dataclass(frozen=True)
class Refusal:
    """A Secret that asks for a cluster and gives none. `reason` is NO_PROVIDER, or that of its Event."""

    name: str
    source: str
    reason: str
    message: str


@dataclass(frozen=True)
class Roster:
    clusters: list[Cluster]  # home first, and then by name
    refusals: list[Refusal]


def probe(member: Member, client: KubeClient, timeout: float, source: str = "") -> Cluster:
    """Ask a cluster for its identity. A slow credential plugin does not count against `timeout`."""
    grant = None
    try:
        client.authenticator.log_in(_TURN_PATIENCE)
        grant = client.authenticator.get(timeout).grant
        member = replace(member, identity=identity_of(client, timeout=timeout))
    except WireloomError as error:
        return Cluster(member, client, source, error, grant)
    return Cluster(member, client, source, grant=grant)


def find_roster(
    connections: Connections,
    settings: FleetSettings,
    home: Cluster,
    *,
    timeout: float,
    present: Iterable[Member] = (),
    only: str = "",
) -> Roster:
    """`present` are the members in Redis, if it is known. With `only`, no other member is asked anything."""
    known = {one.secret.uid: one for one in present if one.secret}
    found = list_secrets_and_profiles(home.client, settings, timeout=timeout)
    secrets = [one for one in found if is_registering(one, settings)]

    def name_of(secret: Object) -> str:
        return cluster_name(secret, settings) or home.name

    if only:
        names = {home.name, *map(name_of, secrets)}
        if only not in names:
            raise UsageError(f"no cluster is named {only!r}: choose from {', '.join(sorted(names))}")
        secrets = [one for one in secrets if name_of(one) == only]

    def vet(secret: Object) -> tuple[Candidate, Cluster | None]:
        ref, name = ref_of(secret), name_of(secret)
        # Only the registry has the labels of the Cluster API object beside a Secret.
        labels = {**(known[ref.uid].labels if ref.uid in known else {}), **labels_of(secret, {})}
        candidate = Candidate(
            secret=ref, created=secret["metadata"]["creationTimestamp"], name=name, labels=labels
        )
        if stands_for_home(secret, settings):
            labels = labels if may_label_home(secret, settings) else {}
            return replace(candidate, is_home=True, labels=labels), home
        try:
            contents = connections.read(ref)
        except WireloomError as error:
            return replace(candidate, error=f"the {secret['kind']} cannot be read: {error}"), None
        if contents.client is None:
            return replace(candidate, error=contents.error), None
        cluster = probe(Member(name, ref), contents.client, timeout, title_of(ref.place))
        server = contents.client.access.server
        return replace(candidate, server=server, identity=cluster.member.identity), cluster

    vetted = map_in_parallel(vet, secrets, at_once=CLUSTERS_AT_ONCE)
    decision = decide((candidate for candidate, _ in vetted), known.values(), home.member)
    clusters, refusals = [], []
    by_uid = {one["metadata"]["uid"]: one for one in secrets}
    for candidate, cluster in sorted(vetted, key=lambda pair: (pair[0].name, pair[0].place)):
        problem = decision.problems.get(candidate.secret.uid)
        if problem or not cluster:
            reason, message = (problem.reason, problem.message) if problem else (UNUSABLE, candidate.error)
            if (uid := candidate.secret.uid) not in known and _has_no_provider(by_uid[uid], settings):
                reason = NO_PROVIDER
            refusals.append(Refusal(candidate.name, title_of(candidate.place), reason, message))
        elif candidate.name != home.name:
            clusters.append(replace(cluster, member=decision.members[candidate.name]))
    at_home = [replace(home, member=decision.members[home.name])] if only in ("", home.name) else []
    return Roster([*at_home, *clusters], refusals)


def _has_no_provider(secret: Object, settings: FleetSettings) -> bool:
    try:
        if is_profile(secret):
            access_of(secret, settings)
    except WireloomError as error:
        return isinstance(error, NoProvider)
    return False
