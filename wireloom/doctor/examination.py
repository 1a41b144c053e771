"""Running every check, in an order in which one cause gives one finding."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace

from ..api.app import App
from ..api.controller_registry import ControllerRegistry
from ..client.scope import Scope
from ..fleet.connections import Connections
from ..fleet.shared_caches import always_on
from ..installation.members.roster import (
    CLUSTERS_AT_ONCE,
    Cluster,
    Roster,
    find_roster,
    probe,
)
from ..installation.parallel import map_in_parallel
from ..installation.startup import allow_many_sockets
from ..installation.webhooks.configurations import Configurations
from ..kube.config.kubeconfig import KubeconfigError
from ..model.errors import ApiError, Forbidden, Unreachable, WireloomError
from ..observability.situation import Situation
from ..settings import Settings
from ..store import Store
from ..store.errors import StoreUnavailable
from ..store.membership.registry import Member
from . import credentials, leases, redis_server, registration, running
from .admission import AdmissionCheck, Registered
from .crds import CrdCheck
from .declared_kinds import uses_in
from .findings import Finding, from_message, has_fault
from .permissions import PermissionCheck


def examine(
    apps: Sequence[App], settings: Settings, *, account: str = "", only: str = "", timeout: float = 10
) -> list[Finding]:
    """Those of the whole installation first, and then each cluster's. Raises only for bad usage.

    `account` is the roles' service account at home, as NAMESPACE/NAME, and `only` names one cluster.
    """
    allow_many_sockets()
    with ExitStack() as stack:
        findings = _Examination(stack, apps, settings, account, only, timeout).run()
    return sorted(
        findings, key=lambda one: (one.cluster is not None, one.cluster != settings.cluster_name, one.cluster)
    )


@dataclass
class _Visit:
    """What one cluster has answered. `crds` is None unless it has answered everything."""

    cluster: Cluster
    findings: list[Finding] = field(default_factory=list)
    crds: CrdCheck | None = None
    webhooks: Registered | None = None


class _Examination:
    def __init__(
        self,
        stack: ExitStack,
        apps: Sequence[App],
        settings: Settings,
        account: str,
        only: str,
        timeout: float,
    ) -> None:
        self._stack = stack
        self._settings = settings
        self._only = only
        self._timeout = timeout
        self._scope = Scope.of(settings)
        registry = ControllerRegistry(apps, always_on(settings), self._scope)
        self._controllers = registry.controllers
        self._admission = AdmissionCheck(registry.handlers.values(), settings, timeout)
        self._configurations: Configurations | None = None  # known once the home cluster has answered
        self._permissions = PermissionCheck(apps, settings, account, timeout)
        self._findings: list[Finding] = []
        self._store: Store | None = None
        self._is_pinned_elsewhere = False
        self._seen: set[str] | None = None  # the names that the Secrets give, once all are known
        if not apps:
            message = "No APP was named, so no operator's permissions or CRDs are checked."
            self._findings.append(Finding("unchecked", "apps", message, "Name the APPs that the roles have."))

    def run(self) -> list[Finding]:
        found, self._store = redis_server.check(self._settings)
        self._findings[:0] = found
        if self._store:
            self._stack.callback(self._store.connection.close)
        visits = self._visit_all(self._find_clusters())
        situation = Situation(self._store) if self._store else None
        with self._reading_redis():
            if situation:  # This reads all that the check of admission asks of it.
                self._check_running(situation, [one.cluster.name for one in visits])
        is_known = self._store and not self._is_pinned_elsewhere
        for registered in filter(None, (one.webhooks for one in visits)):
            self._findings += self._admission.findings(registered, situation if is_known else None)
        return self._findings

    def _find_clusters(self) -> Roster:
        settings = self._settings
        try:
            # With --read-only, each client refuses to send a write.
            connections = Connections(settings.model_copy(update={"read_only": True}))
        except KubeconfigError as error:
            remedy = "Correct --kubeconfig and --context."
            self._findings.append(
                from_message("fault", "kubeconfig", str(error), remedy, settings.cluster_name)
            )
            return self._without_members([], "the home cluster cannot be used", "Mend that first.")
        self._stack.enter_context(closing(connections))
        home = probe(Member(settings.cluster_name), connections.home, self._timeout)
        if home.error:
            return self._without_members([home], "the home cluster cannot be used", "Mend that first.")
        present = self._check_pin(home)
        self._findings += leases.check(
            home.client, settings, self._controllers.values(), self._store, self._timeout
        )
        try:
            self._configurations = Configurations(home.client, settings, settings.installation)
            roster = find_roster(
                connections, settings, home, timeout=self._timeout, present=present, only=self._only
            )
        except Forbidden as error:
            message = f"No member is checked, since {error}"
            self._findings.append(from_message("unchecked", "members", message, "Use another account."))
            return Roster([home], [])
        except (ApiError, Unreachable) as error:
            remedy = "Check the home cluster, or raise --cluster-timeout."
            self._findings.append(Finding("fault", "members", f"None can be found: {error}.", remedy))
            return Roster([home], [])
        self._findings += map(registration.of_refusal, roster.refusals)
        if not self._only:
            self._seen = {one.name for one in roster.clusters} | {one.name for one in roster.refusals}
            self._findings += registration.check_members(roster, self._seen, settings, self._timeout)
        return roster

    def _without_members(self, home: list[Cluster], cause: str, remedy: str) -> Roster:
        self._findings.append(
            Finding("unchecked", "members", f"No member is checked, since {cause}.", remedy)
        )
        return Roster(home, [])

    def _check_pin(self, home: Cluster) -> list[Member]:
        """Returns the members in Redis, unless they are another home's."""
        with self._reading_redis():
            if self._store:
                found = list(running.check_home(self._store, home))
                self._findings += found
                self._is_pinned_elsewhere = bool(found)
                return [] if found else list(self._store.registry.members().values())
        return []

    def _visit_all(self, roster: Roster) -> list[_Visit]:
        visits = map_in_parallel(self._visit, roster.clusters, at_once=CLUSTERS_AT_ONCE)
        has_asked_all = self._seen == {one.cluster.name for one in visits if one.crds}
        served = {kind for one in visits if one.crds for kind in one.crds.served} if has_asked_all else None
        for visit in visits:
            found = [*visit.findings, *(visit.crds.findings(served) if visit.crds else ())]
            self._findings += (replace(one, cluster=visit.cluster.name) for one in found)
        return visits

    def _visit(self, cluster: Cluster) -> _Visit:
        visit = _Visit(cluster, list(credentials.check(cluster)))
        if cluster.error:
            return _cut_short(visit)
        try:
            visit.findings.append(permissions := self._permissions.run(cluster))
            if permissions.check == "credentials":  # The server has let us in, but as nobody.
                earlier = visit.findings[-2]
                visit.findings[-2:] = [earlier if earlier.status == "fault" else permissions]
                return _cut_short(visit)
            crds = CrdCheck(
                cluster, uses_in(cluster.member, self._controllers.values(), self._scope), self._timeout
            )
            crds.run()
            if self._configurations:
                visit.webhooks = self._admission.look(cluster, self._configurations)
            visit.crds = crds
        except WireloomError as error:
            remedy = "Check the cluster and the way to it, or raise --cluster-timeout."
            visit.findings.append(Finding("fault", "reach", f"It stopped answering: {error}.", remedy))
            return _cut_short(visit)
        finally:
            cluster.client.close()  # A large fleet's idle sockets would add up.
        return visit

    def _check_running(self, situation: Situation, visited: list[str]) -> None:
        check = running.RunningCheck(situation, self._settings, self._controllers)
        has_rival = has_fault(one for one in self._findings if one.check == "leases")
        faulty = {one.cluster for one in self._findings if one.status == "fault"}
        found = check.processes(has_rival=has_rival)
        if not self._controllers and any(one.check == "apps" for one in found):  # This one names them.
            self._findings = [one for one in self._findings if one.check != "apps"]
        self._findings += (one for one in found if not self._only or one.cluster in (None, self._only))
        if not self._is_pinned_elsewhere:
            self._findings += check.clusters(set(visited) - faulty, self._seen)
            self._findings += check.failing_keys(set(visited) - faulty)

    @contextmanager
    def _reading_redis(self) -> Iterator[None]:
        """A Redis that fails half-way is one finding, and is not asked again."""
        try:
            yield
        except StoreUnavailable as error:
            self._store = None
            self._findings.append(from_message("fault", "redis", str(error), "Check the server and --redis."))


def _cut_short(visit: _Visit) -> _Visit:
    """The fault says what it has kept from being checked, in place of a finding for each."""
    done = {one.check for one in visit.findings}
    left = " and ".join(
        name for check, name in (("permissions", "permissions"), ("crds", "CRDs")) if check not in done
    )
    place = max(place for place, one in enumerate(visit.findings) if one.status == "fault")
    fault = visit.findings[place]
    visit.findings[place] = replace(fault, message=f"{fault.message} Its {left} are not checked.")
    return visit
