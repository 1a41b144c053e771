"""What Redis knows of an installation that has been started."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace

from ..client.scope import Scope
from ..installation.home import WrongHome, cluster_id, require_home
from ..installation.members.roster import Cluster
from ..kube.config.kubeconfig import KubeconfigError
from ..observability.blockers import Blocker
from ..observability.cluster_rows import ClusterRow
from ..observability.situation import Situation
from ..settings import Settings
from ..store import Store
from ..store.inspect.reports import Reports
from ..store.workqueue.dispatch_gates import DispatchGates
from .findings import Finding, Status, from_message

# A blocker that is not named here is a fault. These pass by themselves, or are someone's choice.
_REMEDIES = {
    "paused": "If that is no longer wanted, end it with `wireloom resume`, or on its Cluster API Cluster.",
    "deletions-held": "See `wireloom deletes list`.",
    "recovery": "Wait for that long.",
    "handover": "Wait for that long.",
    "rollout": "See `wireloom rollout status`.",
    "unused-revision": "Its workers get no keys, and do no harm.",
    "registration": "Stop that installation, if this one is to look after the Secrets.",
}
# Other checks report the scope, a cluster's health, a rival's Lease and the webhook, and know more of each.
_REPORTED_ELSEWHERE = (
    "read-only",
    "only-namespace",
    "out-of-scope",
    "unmatched",
    "unready",
    "webhook-registration",
)
_ERRORS_SHOWN = 3


def check_home(store: Store, home: Cluster) -> Iterator[Finding]:
    try:
        require_home(store, cluster_id(home.client.access, home.member.identity), pin=False)
    except WrongHome as error:
        yield from_message("fault", "home", str(error), "Correct --kubeconfig and --context.")
        return
    for member in store.registry.members().values():
        if member.is_home and member.name != home.name:
            message = f"This installation calls its home cluster {member.name}, and not {home.name}."
            remedy = f"Pass --cluster-name {member.name}, or use another --installation."
            yield Finding("fault", "home", message, remedy)


class RunningCheck:
    """`controllers` are those of the APPs that the doctor was given."""

    def __init__(self, situation: Situation, settings: Settings, controllers: Collection[str]) -> None:
        self._situation = situation
        self._settings = settings
        self._controllers = controllers

    def processes(self, *, has_rival: bool) -> list[Finding]:
        situation = self._situation
        roles = Counter([*(one.role for one in situation.alive), *["webhook"] * len(situation.replicas)])
        findings = [
            _of_blocker(one)
            for one in situation.blockers
            if one.reason not in _REPORTED_ELSEWHERE
            and not (one.reason == "ceded" and has_rival)
            and (roles or not one.reason.startswith("no-"))
        ]
        if not roles and situation.members:
            message = "The installation has run on this Redis, and no process is alive now."
            remedy = "Start the roles. If they should be running, read their logs."
            return [Finding("warning", "processes", message, remedy), *findings]
        if not roles:
            message = f"Installation {self._settings.installation} has not been started on this Redis."
            return [Finding("ok", "processes", message), *findings]
        counts = ", ".join(f"{role} {count}" for role, count in sorted(roles.items()))
        return [*findings, *self._differences()] or [Finding("ok", "processes", f"Alive: {counts}.")]

    def _differences(self) -> Iterator[Finding]:
        """Between what runs, and what the doctor was asked about."""
        alive = [one for one in self._situation.alive if one.role != "scheduler"]
        running = {name for one in alive for name in one.controllers}
        if unnamed := ", ".join(sorted(running.difference(self._controllers))):
            message = (
                f"The permissions and CRDs of {unnamed} are not checked: no APP that was named has them."
            )
            yield Finding("unchecked", "apps", message, "Name every APP that the roles have.")
        if not alive:
            return
        if not any(one.reason == "no-worker" and not one.controller for one in self._situation.blockers):
            # A controller that has had a key and has lost its worker is among the blockers.
            for name in sorted(set(self._controllers).difference(self._situation.controllers)):
                message = f"No worker runs the controller {name} yet."
                yield Finding("warning", "processes", message, "Give its APP to the watchers and workers.")
        theirs = DispatchGates(self._situation.store.connection).status().scope
        if theirs != (ours := Scope.of(self._settings).flags):
            message = f"The roles run with {theirs or 'no limit'}, and this with {ours or 'none'}."
            remedy = "Give both the same --read-only, --only-cluster and --only-namespace."
            yield Finding("warning", "processes", message, remedy)

    def clusters(self, sound: Collection[str], seen: Collection[str] | None) -> Iterator[Finding]:
        """The watchers' view of the `sound` clusters. `seen` are all that the Secrets name, if known."""
        rows = self._situation.members
        if any(one.role == "watcher" for one in self._situation.alive):
            # A member's own row wins over that of a refused Secret with its name.
            by_name = {row.name: row for row in (*self._situation.clusters, *rows)}
            for name in sound:
                yield from (replace(one, cluster=name) for one in self._health(by_name.get(name)))
        if seen is not None and (unseen := ", ".join(row.name for row in rows if row.name not in seen)):
            message = f"Redis has members that nothing registers under these settings: {unseen}."
            remedy = "Give the roles' --secret-namespace, --qualify-names and --clusterprofile-* flags."
            yield Finding("unchecked", "members", message, remedy)

    def failing_keys(self, clusters: Collection[str]) -> Iterator[Finding]:
        """Only these show what a worker meets, whose settings, network and plugins may be its own."""
        errors: dict[str, Counter[str]] = defaultdict(Counter)
        for item, last in Reports(self._situation.store.connection).last_failures().items():
            if last.state == "failing" and item.key.cluster in clusters:
                errors[item.key.cluster][f"{item.controller}: {last.error}"] += 1
        for cluster, counts in errors.items():
            status: Status = "warning"
            message = f"Keys that fail: {counts.total()}."
            remedy = "See `wireloom queue list --state failing`, and `wireloom why` for each."
            if refused := [error for error in counts if KubeconfigError.__name__ in error]:
                status, message = "fault", f"{message} A worker cannot use the cluster's credentials."
                remedy = "Give the workers the watchers' settings, such as --allow-exec."
            details = refused or [error for error, _ in counts.most_common()]
            yield Finding(status, "keys", message, remedy, tuple(details[:_ERRORS_SHOWN]), cluster)

    def _health(self, row: ClusterRow | None) -> Iterator[Finding]:
        if row and not row.registered:
            message = "The watchers refuse a Secret that these settings accept."
            remedy = "Give the watchers the same settings, or correct the Secret."
            yield Finding("fault", "registration", message, remedy, (f"{row.secret}: {row.error}",))
            return
        if not (row and row.watcher):
            remedy = "Run this again in a moment. If it stays so, read the watchers' logs."
            yield Finding("warning", "caches", "No watcher has taken it yet.", remedy)
            return
        if not row.caches_are_followed:
            return
        states = self._situation.store.caches.states(row.name)
        errors = tuple(
            dict.fromkeys(filter(None, [row.error, *(one.error for one in states if one.status != "absent")]))
        )
        if errors:
            remedy = "Compare the watchers' network, account and settings with those that this was run with."
            message = "Its watcher meets errors that this command does not."
            status: Status = "warning" if row.ready else "fault"
            yield Finding(status, "caches", message, remedy, errors)
        elif not row.ready:
            remedy = "Run this again in a moment. `wireloom status` shows each cache."
            yield Finding("warning", "caches", "Its caches are still syncing.", remedy)
        for warning in row.warnings:
            remedy = "See the Events of its Secret."
            yield from_message("warning", "registration", warning, remedy)


def _of_blocker(blocker: Blocker) -> Finding:
    if remedy := _REMEDIES.get(blocker.reason):
        return Finding("warning", "processes", blocker.message, remedy, cluster=blocker.cluster)
    check = "redis" if blocker.reason == "redis-full" else "processes"
    remedy = "Stop that installation, or pass --take-over." if blocker.reason == "ceded" else ""
    return from_message("fault", check, blocker.message, remedy or "See `wireloom status`.", blocker.cluster)
