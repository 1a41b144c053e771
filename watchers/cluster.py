"""Watching one cluster, for as long as this watcher has its lock."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import structlog

from ..api.cache_plan import CachePlan
from ..api.cache_specs import CacheSpec, cache_ids
from ..api.child_caches import is_child_cache
from ..fleet.registration.registrar import Registrar
from ..kube.config.kubeconfig import KubeconfigError
from ..kube.stream import StreamClient
from ..model.backoff import backoff
from ..model.errors import ApiError, WireloomError
from ..model.kinds import NAMESPACE, Kind
from ..store.cache.cluster_locks import ClusterLock
from ..store.errors import Fenced, StoreUnavailable
from ..store.membership.registry import Health, Member
from .child_reflectors import ChildReflectors
from .context import WatcherContext
from .outside_reflector import OutsideReflector
from .reflector import Reflector
from .staleness import ServerRelease
from .unmapped import UnmappedWaker, known_items

_PROBE_TIMEOUT = 3.0

log = structlog.get_logger()


class ClusterWatch:
    """Runs a cluster's reflectors, reports its health, and resets its circuit breaker."""

    def __init__(self, context: WatcherContext, lock: ClusterLock, member: Member, plan: CachePlan) -> None:
        self._context = context
        self._plan = plan
        self._lock = lock
        self._member = member
        self._log = log.bind(cluster=member.name)
        self._news = asyncio.Event()  # Set when the member's record or the plan has changed.
        self._unsettled = asyncio.Event()  # Set when the cluster's health may have changed.
        self._tripped = asyncio.Event()
        self._registrar = (
            Registrar(context.store, lambda: self._plan, context.connections, context.settings, lock)
            if member.is_home
            else None
        )
        self._redacted: set[Kind] | None = None  # The sensitive kinds, as of the last redaction.
        self._access_error = ""
        self._client: StreamClient | None = None
        self._watched: object = None  # What the reflectors were started for.
        self._reflectors: dict[Reflector, asyncio.Task[None]] = {}
        self._outside_reflectors: dict[str, tuple[OutsideReflector, asyncio.Task[None]]] = {}  # by cache
        self._child_reflectors: asyncio.Task[None] | None = None

    def update(self, member: Member, plan: CachePlan, *, tripped: bool) -> None:
        if (member, plan) != (self._member, self._plan):
            self._member, self._plan = member, plan
            self._news.set()
        if tripped:
            self._tripped.set()

    def check_outside_reads(self, cache: str) -> None:
        if cache in self._outside_reflectors:
            self._outside_reflectors[cache][0].poke()

    async def run(self) -> None:
        try:
            if self._registrar:
                self._registrar.start()
            async with asyncio.TaskGroup() as duties:
                for duty in (self._follow_member, self._report_health, self._reset_breaker):
                    duties.create_task(duty())
                if self._member.is_home:
                    duties.create_task(UnmappedWaker(self._context, lambda: self._plan).run())
        finally:
            if self._registrar:
                self._registrar.stop()
            await self._stop_reflectors()

    async def _follow_member(self) -> None:
        failures = 0
        while True:
            self._news.clear()
            try:
                plan = self._plan
                if self._redacted != (sensitive := set(plan.demand.sensitive)):
                    await self._stop_reflectors()
                    await self._context.in_store(self._redact_caches, plan)
                    self._redacted = sensitive
                await self._watch(self._member, plan)
                failures, self._access_error = 0, ""
            except (Fenced, StoreUnavailable):
                failures += 1
            except WireloomError as error:
                # Running reflectors keep their credentials while the home cluster cannot be asked for newer.
                if isinstance(error, KubeconfigError) or not self._reflectors:
                    await self._stop_reflectors()
                    self._access_error = str(error)
                failures += 1
            self._unsettled.set()
            with suppress(TimeoutError):
                async with asyncio.timeout(backoff(failures, first=0.2, cap=10) if failures else None):
                    await self._news.wait()

    def _redact_caches(self, plan: CachePlan) -> None:
        """Another revision may have stored more than this one would, and a dead cluster is not relisted."""
        store = self._context.store
        for state in store.caches.states(self._lock.cluster):
            cache = plan.caches(self._member).get(state.cache)
            if plan.child_caches and is_child_cache(state.cache):
                cache = plan.child_caches.of(Kind(*state.kind.rsplit("/", 1)), "")
            if cache and cache.withholds and state.shape != cache.shape:
                store.caches.redact(self._lock, state.cache, cache.body)

    async def _watch(self, member: Member, plan: CachePlan) -> None:
        """Start the reflectors, unless those that run are the right ones."""
        context = self._context
        api = await asyncio.to_thread(context.connections.client, member)
        access, caches = api.access, plan.caches(member)
        wanted = (
            access,
            member.identity,
            {id: (cache.shape, cache.unmapped) for id, cache in caches.items()},
            {(controller.name, controller.clusters) for controller in plan.unannounced(member)},
            plan.demand.children_by_namespace,
        )
        if wanted == self._watched:
            return
        await self._stop_reflectors()
        await context.in_store(self._prepare, member, plan)
        self._client = client = StreamClient(
            access, watch_timeout=context.settings.watch_timeout, authenticator=api.authenticator
        )
        release = ServerRelease(self._client)
        registration = {
            id for kind in context.controller_registry.always_on.at_home for id in cache_ids(kind).values()
        }

        def reflector_of(cache: CacheSpec, on_change: Callable[[], None] = lambda: None) -> Reflector:
            return Reflector(
                context,
                self._lock,
                member.identity,
                cache,
                client,
                api=api,
                release=release,
                on_health=self._unsettled.set,
                on_change=on_change,
            )

        listeners = dict.fromkeys(registration, self._registrar.poke) if self._registrar else {}
        if child_caches := plan.child_caches:
            children = ChildReflectors(context, self._lock, child_caches, reflector_of)
            listeners[child_caches.inventories.id] = children.poke
            self._child_reflectors = asyncio.create_task(children.run())
        for id, cache in caches.items():
            reflector = reflector_of(cache, listeners.get(id, lambda: None))
            self._reflectors[reflector] = asyncio.create_task(reflector.run())
            if cache.has_selectors:
                outside = OutsideReflector(context, self._lock, cache, self._client)
                self._outside_reflectors[id] = outside, asyncio.create_task(outside.run())
        self._watched = wanted

    def _prepare(self, member: Member, plan: CachePlan) -> None:
        store, cluster = self._context.store, self._lock.cluster
        for unwanted in set(store.caches.ids(cluster)) - set(plan.caches(member)):
            if not (plan.child_caches and is_child_cache(unwanted)):
                store.caches.drop(self._lock, cluster, unwanted)  # An unwatched cache would go stale.
        work_items = (item for one in plan.unannounced(member) for item in known_items(store, one, [cluster]))
        store.queue.wake(work_items, "backlog", cause="watcher")

    async def _stop_reflectors(self) -> None:
        tasks = [*self._reflectors.values(), *(task for _, task in self._outside_reflectors.values())]
        tasks += filter(None, [self._child_reflectors])
        self._reflectors, self._outside_reflectors, self._child_reflectors, self._watched = {}, {}, None, None
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        if client := self._client:
            self._client = None
            await client.aclose()

    def _health(self) -> Health | None:
        """None while that is not known, so that a change of watcher or credentials is no outage."""
        if self._access_error:
            return Health(error=self._access_error)
        shared = [reflector for reflector in self._reflectors if reflector.cache.shared]
        if failing := [reflector for reflector in shared if reflector.phase == "failing"]:
            alike = [
                reflector.cache.kind.kind for reflector in failing if reflector.error == failing[0].error
            ]
            return Health(error=f"cannot watch {', '.join(dict.fromkeys(alike))}: {failing[0].error}")
        if not self._watched or any(reflector.phase == "starting" for reflector in shared):
            return None
        return Health(ready=True)

    async def _report_health(self) -> None:
        reported = None
        while True:
            await self._unsettled.wait()
            self._unsettled.clear()
            if (health := self._health()) is None or health == reported:
                continue
            try:
                await self._context.in_store(self._context.store.registry.report, self._lock, health)
            except (Fenced, StoreUnavailable):
                self._unsettled.set()
            else:
                if health.ready:
                    self._log.info("cluster ready")
                elif not reported or reported.ready:
                    self._log.warning("cluster not ready", error=health.error)
                reported = health
                continue
            await asyncio.sleep(0.5)

    async def _reset_breaker(self) -> None:
        """The watcher sets `_tripped` again at each tick, for as long as the breaker is."""
        while True:
            await self._tripped.wait()
            with suppress(WireloomError, TimeoutError):
                if self._client:
                    with suppress(ApiError):  # A refusal also shows that the cluster answers.
                        await asyncio.wait_for(self._client.resource(NAMESPACE), _PROBE_TIMEOUT)
                    await self._context.in_store(self._context.store.registry.reset_breaker, self._lock)
            self._tripped.clear()
