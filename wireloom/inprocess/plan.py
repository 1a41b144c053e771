"""Making a plan: list the fleet into a private Redis, then run each key once with dry-run clients."""

import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import urlsplit

from ..api.app import App
from ..api.controllers import ControllerSpec
from ..client.write_limits import ClientLimits, limited
from ..kube.auth.access import Access
from ..kube.client import KubeClient
from ..kube.protocol import KubeApi
from ..model.errors import WireloomError
from ..model.keys import Key
from ..model.kinds import kind_of
from ..settings import PlanSettings, Settings
from ..store.inspect.reports import Reports
from ..store.membership.registry import Member, title_of
from ..store.work_items import LastFailure, WorkItem
from .diffs import Change, Plan, change_of
from .dry_run import DryRunClient, ServerDryRunClient
from .engine import Engine

_POLL = 0.05


class _Choice(NamedTuple):
    """The keys that a plan is for. What is empty stands for any."""

    cluster: str
    controller: str
    key: Key | None

    def has(self, item: WorkItem) -> bool:
        is_there = self.cluster in ("", item.key.cluster) and self.key in (None, item.key)
        return is_there and self.controller in ("", item.controller)

    def needs_coordinator(self, item: WorkItem, spec: ControllerSpec) -> bool:
        """A fan-out's keys exist only once its coordinator has run."""
        if not (spec.fan_out and spec.is_coordinator):
            return False
        delivery = WorkItem(
            spec.fan_out.controller, replace(item.key, cluster=self.cluster or item.key.cluster)
        )
        return self.has(item) or self.has(delivery)


def make_plan(settings: Settings, apps: Sequence[App], options: PlanSettings) -> Plan:
    """`settings.redis` must be a Redis that nothing else uses."""
    key = Key.parse(options.key) if options.key else None
    cluster = options.cluster or (key.cluster if key else "")
    with closing(_passive_engine(settings, apps)) as engine:
        if options.controller:
            engine.controller(options.controller)
        engine.runtime.clients = dry_runs = _DryRunClients(engine)
        _list_fleet(engine, options.sync_timeout)
        gaps = list(_gaps(engine, cluster))
        choice, due = _Choice(cluster, options.controller, key), engine.take_due()
        coordinators = [
            item for item in due if choice.needs_coordinator(item, engine.controller(item.controller))
        ]
        work_items = [
            item for item in filter(choice.has, due) if not engine.controller(item.controller).fan_out
        ]
        with limited(ClientLimits(dry_run_client=dry_runs.stand_in_for)):
            last_failures = _run_once(engine, coordinators)
            work_items += filter(choice.has, _placed(engine))
            if key and not (work_items or gaps or any(map(choice.has, coordinators)) or last_failures):
                raise WireloomError(f"no controller has the key {key}: check it with `wireloom get`")
            last_failures |= _run_once(engine, work_items)
        return Plan(len(coordinators) + len(work_items), list(dry_runs.changes()), last_failures, gaps)


def _passive_engine(settings: Settings, apps: Sequence[App]) -> Engine:
    """Registration uses a random installation name, so it leaves the real one's Secrets alone."""
    passive = {"secret_finalizer": False, "clustername_configmap": False}
    engine = Engine(settings.model_copy(update={"installation": uuid.uuid4().hex, **passive}), apps)
    # Registration sends Events through this client, and a plan must store none.
    engine.connections.home = ServerDryRunClient(engine.connections.home.access)
    engine.runtime.installation = settings.installation  # Field managers keep their real names.
    return engine


def _list_fleet(engine: Engine, timeout: float) -> None:
    """The watcher then stops, so that no real change undoes a planned one in the caches."""
    deadline, store = time.monotonic() + timeout, engine.store
    engine.start_watcher()
    while not (is_known := Reports(store.connection).registry_is_synced()) or not all(
        _has_answered(engine, member) for member in store.registry.members().values()
    ):
        if time.monotonic() > deadline or (not is_known and _secrets_error(engine)):
            break
        time.sleep(_POLL)
    engine.stop_watcher()
    if not is_known:
        reason = _secrets_error(engine) or "raise --sync-timeout"
        raise WireloomError(f"the kubeconfig Secrets have not been listed: {reason}")


def _secrets_error(engine: Engine) -> str:
    states = engine.store.caches.states(engine.settings.cluster_name)
    return next((state.error for state in states if state.kind == "v1/Secret" and state.error), "")


def _has_answered(engine: Engine, member: Member) -> bool:
    states, health = engine.store.caches.states(member.name), engine.store.registry.health().get(member.name)
    if health and health.error and not states:  # The cluster's credentials are unusable.
        return True
    answered = {state.cache for state in states if state.status != "syncing" or state.error}
    has_health = health is not None or not engine.controller_registry.always_on.shared
    return has_health and answered >= engine.controller_registry.caches(member).keys()


def _gaps(engine: Engine, cluster: str) -> Iterator[str]:
    """Of one cluster, or of all."""
    registry = engine.store.registry
    members, refused = registry.members(), registry.rejections()
    if cluster and cluster not in {*members, *(one.name for one in refused)}:
        raise WireloomError(f"no cluster named {cluster!r} is registered: choose from {', '.join(members)}")
    for one in refused:
        if cluster in ("", one.name) and one.name not in members:
            yield f"{title_of(one.secret)} gives no cluster: {one.error}"
    for member in members.values():
        if cluster in ("", member.name) and not member.paused and (problem := _problem(engine, member)):
            yield f"cluster {member.name}: {problem}"


def _problem(engine: Engine, member: Member) -> str:
    states = {state.cache: state for state in engine.store.caches.states(member.name)}
    health = engine.store.registry.health().get(member.name)
    for id, cache in engine.controller_registry.caches(member).items():
        state = states.get(id)
        if cache.full and (state is None or state.status == "syncing"):
            error = (state and state.error) or (health and health.error) or "raise --sync-timeout"
            return f"{cache.kind} has not been listed: {error}"
    return ""


def _run_once(engine: Engine, work_items: Sequence[WorkItem]) -> dict[WorkItem, LastFailure]:
    last_failures = {}
    for item in work_items:
        engine.take_due()  # Keys that planned writes have woken would lengthen each claim.
        if last_failure := engine.run(item).last_failure:
            last_failures[item] = last_failure
    return last_failures


def _placed(engine: Engine) -> list[WorkItem]:
    """The delivery keys that coordinators have asked for."""
    names = (one.name for one in engine.controller_registry.controllers.values() if one.is_delivery)
    return sorted({WorkItem.parse(item) for name in names for item in engine.store.placements.items_of(name)})


class _DryRunClients:
    """A plan's `DryRunClient` for each cluster, and the changes that they have collected."""

    def __init__(self, engine: Engine) -> None:
        self._connections = engine.connections
        self._guarded = engine.controller_registry.guarded
        self._secrets = {
            one for c in engine.controller_registry.controllers.values() for one in c.secret_settings
        }
        self._registry = engine.store.registry
        self._by_cluster: dict[str, DryRunClient] = {}
        self._by_access: dict[Access, DryRunClient] = {}

    def client(self, member: Member) -> KubeApi:
        return self._dry_run(member.name, self._connections.client(member).access)

    def labels_now(self, member: Member) -> Mapping[str, str]:
        return self._connections.labels_now(member)

    def stand_in_for(self, api: KubeClient) -> KubeApi:
        """For an operator's own Client, whose writes are shown under the member that has its server."""
        if (access := api.access) not in self._by_access:
            cluster = self._cluster_at(access.server)
            self._by_access[access] = self._dry_run(cluster, access).through(ServerDryRunClient(access))
        return self._by_access[access]

    def _dry_run(self, cluster: str, access: Access) -> DryRunClient:
        if cluster not in self._by_cluster:
            self._by_cluster[cluster] = DryRunClient(ServerDryRunClient(access), self._guarded, self._secrets)
        return self._by_cluster[cluster]

    def _cluster_at(self, server: str) -> str:
        for member in self._registry.members().values():
            with suppress(WireloomError):
                if self._connections.client(member).access.server == server:
                    self.client(member)  # The member's own runs must not get the Client's credentials.
                    return member.name
        return urlsplit(server).netloc

    def changes(self) -> Iterator[Change]:
        for cluster, dry_run in sorted(self._by_cluster.items()):
            for before, after in dry_run.changes():
                kind = (obj := before or after) and self._guarded(kind_of(obj))
                if kind and (change := change_of(cluster, before, after, kind=kind, secrets=self._secrets)):
                    yield change
