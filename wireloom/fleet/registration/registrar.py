"""Keeping the registry in step with the home cluster's kubeconfig Secrets.

One thread makes passes. Each compares the cached Secrets with the registry and changes what differs,
so it does not matter which events were seen, or where an earlier watcher stopped.
"""

import dataclasses
import threading
import time
from collections.abc import Callable, Iterable, Mapping

import structlog

from ...api.cache_plan import CachePlan
from ...client.scope import Scope
from ...model.objects import Object, is_terminating
from ...settings import Settings
from ...store import Store
from ...store.cache.cluster_locks import ClusterLock
from ...store.errors import Fenced, StoreUnavailable
from ...store.membership.registry import Member, Rejection
from ...store.workqueue.dispatch_gates import REGISTRATION, DispatchGates
from ..connections import Connections
from ..secret_formats import SecretFormat, cluster_name, format_of, labels_of, ref_of
from .actions import RegistrationActions
from .decision import Candidate, Decision, decide
from .departures import Departures
from .graces import Grace
from .inventory import Inventory, take_inventory
from .secret_finalizer import FINALIZER

_TICK = 1.0  # The interval of passes that only retry. News starts a pass at once.
_SHORTEST_REST = 0.02
_IDLE_SHARE = 0.01  # At most this share of the time goes to passes that no news has asked for.
_LONGEST_REST = 15.0

log = structlog.get_logger()


class Registrar:
    """Keeps the registry of clusters equal to what the kubeconfig Secrets say, in a thread of its own.

    The watcher that has the home cluster runs it. No method blocks.
    """

    def __init__(
        self,
        store: Store,
        plan: Callable[[], CachePlan],
        connections: Connections,
        settings: Settings,
        home: ClusterLock,
    ) -> None:
        self._store = store
        self._settings = settings
        self._home = home
        self._news = threading.Event()
        self._caches_changed = threading.Event()
        self._stopping = threading.Event()
        self._actions = RegistrationActions(connections, settings, self._news.set)
        self._departures = Departures(store, Scope.of(settings), plan)
        self._inventory: Inventory | None = None
        self._rejections: list[Rejection] | None = None  # as last published
        self._unmatched: list[str] = []
        self._graces: dict[str, Grace] = {}  # those that this registrar has begun, by cluster
        self._has_restored_graces = False

    def start(self) -> None:
        threading.Thread(target=self._run, name="registrar", daemon=True).start()

    def poke(self) -> None:
        """One of the caches that registration reads has changed."""
        self._caches_changed.set()
        self._news.set()

    def stop(self) -> None:
        self._stopping.set()
        self._news.set()

    def _run(self) -> None:
        while not self._stopping.is_set():
            self._news.clear()
            began, cpu_before = time.monotonic(), time.thread_time()
            try:
                # The registry fences its own writes, but the clusters cannot.
                if self._store.locks.exchange().locks.get(self._home.cluster) == self._home:
                    self._make_pass()
            except (Fenced, StoreUnavailable):
                # The watcher logs a Redis outage itself, and stops this registrar once its lock is lost.
                self._inventory = None
            except Exception:
                self._inventory = None
                log.exception("registration broke, and starts again")
            self._stopping.wait(min(_TICK, max(_SHORTEST_REST, time.monotonic() - began)))
            if not self._stopping.is_set():
                effort = time.thread_time() - cpu_before
                self._news.wait(min(_LONGEST_REST, max(_TICK, effort / _IDLE_SHARE)))
        self._actions.keep_only()

    def _make_pass(self) -> None:
        registry, actions = self._store.registry, self._actions
        registry.finish_purges(self._home)
        actions.yields = REGISTRATION in DispatchGates(self._store.connection).ceded()
        present, probe = registry.members(), actions.home_identity()
        if probe is None or (home := present.get(self._home.cluster)) is None:
            return
        home = dataclasses.replace(home, identity=probe.value or home.identity)
        if (inventory := self._current_inventory()) is None:
            self._publish_members(present | {home.name: home}, present)
            return

        actions.expect(len(inventory.registering))
        vetted = [(secret, actions.vet(secret, inventory)) for secret in inventory.registering]
        decision = decide((candidate for _, candidate in vetted), present.values(), home)
        for secret, candidate in vetted:
            self._follow_up(secret, candidate, decision)
        lingering = self._departures.lingering(inventory.leaving, present)
        self._publish_members(decision.members | {one.name: one for one in lingering.values()}, present)
        for member in lingering.values():
            self._departures.wake(member)
        if self._has_restored_graces or self._restore_graces(inventory):
            self._publish_rejections(decision)
        self._report_unmatched(decision)
        self._graces = {name: grace for name, grace in self._graces.items() if grace.left > 0}
        # Releasing comes last, so that a Secret outlives its cluster's data and the start of its grace.
        may_release = self._has_restored_graces and actions.store_graces(list(self._graces.values()))
        for secret in inventory.leaving if may_release else ():
            uid = secret["metadata"]["uid"]
            if uid not in lingering and self._departures.keys_have_stopped(uid):
                actions.release(secret, self._departures.unfinished(uid))
        actions.keep_only(_uids(inventory.registering), _uids(inventory.leaving))

    def _current_inventory(self) -> Inventory | None:
        if self._inventory is None or self._caches_changed.is_set():
            self._caches_changed.clear()
            self._inventory = take_inventory(self._store.caches, self._home.cluster, self._settings)
        return self._inventory

    def _follow_up(self, secret: Object, candidate: Candidate, decision: Decision) -> None:
        """Report the Secret's problems and, if it gives a member, bring that one's warnings up to date."""
        if problem := decision.problems.get(candidate.secret.uid):
            self._actions.report(secret, problem)
        member = decision.members.get(candidate.name)
        if candidate.pending or member is None or member.secret != candidate.secret:
            return
        if (problems := self._actions.tend(secret, candidate)) is not None:
            for problem in problems:
                self._actions.report(secret, problem)
            warnings = tuple(problem.message for problem in problems)
            decision.members[member.name] = dataclasses.replace(member, warnings=warnings)

    def _publish_members(self, wanted: Mapping[str, Member], present: Mapping[str, Member]) -> None:
        registry = self._store.registry
        # A name that passes to another Secret may now be another cluster, so it starts afresh.
        staying = {
            name for name in wanted.keys() & present.keys() if _uid(wanted[name]) == _uid(present[name])
        }
        for name in present.keys() - staying:
            if self._departures.is_deliberate(present[name]):  # Admission does not wait out such a grace.
                registry.register(self._home, dataclasses.replace(present[name], leaving=True))
            registry.unregister(self._home, name, grace=self._settings.removal_grace)
            self._begin_grace(present[name])
            log.info("cluster unregistered", cluster=name)
        for name, member in wanted.items():
            if member != present.get(name):
                registry.register(self._home, member)
            if name not in staying:
                log.info("cluster registered", cluster=name)

    def _restore_graces(self, inventory: Inventory) -> bool:
        """Tell Redis of the graces that it may have lost, or that began while no watcher ran."""
        if (stored := self._actions.stored_graces()) is None:
            return False
        for secret in inventory.leaving:
            # The cached metadata of an Argo CD Secret does not show its cluster's name.
            is_named = format_of(secret, self._settings) not in (None, SecretFormat.ARGO_CD)
            if is_named and is_terminating(secret) and FINALIZER in secret["metadata"].get("finalizers", ()):
                labels = labels_of(secret, inventory.cluster_beside(secret))
                self._begin_grace(Member(cluster_name(secret, self._settings) or "", ref_of(secret), labels))
        for grace in (*self._graces.values(), *stored):
            self._store.registry.expect_return(self._home, grace.member, grace=grace.left)
        self._has_restored_graces = True
        return True

    def _begin_grace(self, member: Member) -> None:
        listed = Member(member.name, member.secret, member.labels)
        self._graces[member.name] = Grace(listed, time.time() + self._settings.removal_grace)

    def _report_unmatched(self, decision: Decision) -> None:
        unmatched = sorted(set(self._settings.only_cluster) - decision.members.keys())
        if not decision.undecided and unmatched != self._unmatched:
            self._unmatched = unmatched
            for name in unmatched:
                known = ", ".join(sorted(decision.members))
                log.warning(f"--only-cluster {name} matches no registered cluster: there are {known}")

    def _publish_rejections(self, decision: Decision) -> None:
        """This also declares the list of clusters whole, so the first time waits for every Secret."""
        if self._rejections is None and (decision.undecided or decision.unconfirmed):
            return
        kept = [one for one in self._rejections or () if one.secret in decision.undecided]
        rejections = sorted([*decision.rejections, *kept], key=lambda one: one.secret)
        if rejections != self._rejections:
            self._store.registry.mark_synced(self._home, rejections)
            self._rejections = rejections


def _uids(secrets: Iterable[Object]) -> set[str]:
    return {one["metadata"]["uid"] for one in secrets}


def _uid(member: Member) -> str:
    return member.secret.uid if member.secret else ""
