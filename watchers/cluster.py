"""One tenure of one cluster: its feeds, its health and its circuit breaker."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress

import structlog

from ..api.cache_specs import cache_ids
from ..fleet.registration.registrar import Registrar
from ..kube.config.kubeconfig import KubeconfigError
from ..kube.stream import StreamClient
from ..model.backoff import backoff
from ..model.errors import ApiError, WireloomError
from ..model.kinds import NAMESPACE
from ..reconcile.reconciler import singleton_key
from ..store.cache.cluster_locks import Lease
from ..store.membership.registry import Health, Member
from ..store.redis.connection import Fenced, StoreUnavailable
from ..store.work_items import Job
from .context import Surroundings
from .outside import OutsideFeed
from .reflector import CacheFeed
from .staleness import ServerRelease

_PROBE_TIMEOUT = 3.0

log = structlog.get_logger()


class ClusterWatch:
    def __init__(self, around: Surroundings, lease: Lease, member: Member) -> None:
        self._around = around
        self._lease = lease
        self._member = member
        self._log = log.bind(cluster=member.name)
        self._news = asyncio.Event()  # of the member
        self._unsettled = asyncio.Event()  # the health may have changed
        self._tripped = asyncio.Event()
        self._registrar = (
            Registrar(around.store, around.catalog, around.connections, around.settings, lease)
            if member.is_home
            else None
        )
        self._has_redacted = False
        self._access_error = ""
        self._client: StreamClient | None = None
        self._watched: object = None  # what the feeds were started for
        self._feeds: dict[CacheFeed, asyncio.Task[None]] = {}
        self._outside_feeds: dict[str, tuple[OutsideFeed, asyncio.Task[None]]] = {}  # by cache

    def update(self, member: Member, *, tripped: bool) -> None:
        if member != self._member:
            self._member = member
            self._news.set()
        if tripped:
            self._tripped.set()

    def check_outside_reads(self, cache: str) -> None:
        if cache in self._outside_feeds:
            self._outside_feeds[cache][0].poke()

    async def run(self) -> None:
        try:
            if self._registrar:
                self._registrar.start()
            async with asyncio.TaskGroup() as duties:
                for duty in (self._follow_member, self._report_health, self._reset_breaker):
                    duties.create_task(duty())
        finally:
            if self._registrar:
                self._registrar.stop()
            await self._stop_feeds()

    async def _follow_member(self) -> None:
        failures = 0
        while True:
            self._news.clear()
            try:
                if not self._has_redacted:
                    await self._around.in_store(self._redact_caches)
                await self._watch(self._member)
                failures, self._access_error = 0, ""
            except (Fenced, StoreUnavailable):
                failures += 1
            except WireloomError as error:
                # Feeds that have credentials keep them while the home cluster cannot be asked for newer.
                if isinstance(error, KubeconfigError) or not self._feeds:
                    await self._stop_feeds()
                    self._access_error = str(error)
                failures += 1
            self._unsettled.set()
            with suppress(TimeoutError):
                async with asyncio.timeout(backoff(failures, first=0.2, cap=10) if failures else None):
                    await self._news.wait()

    def _redact_caches(self) -> None:
        """Another revision may have stored more than this one would, and a dead cluster is not relisted."""
        store, caches = self._around.store, self._around.catalog.caches(self._member)
        for state in store.caches.states(self._lease.cluster):
            if (cache := caches.get(state.cache)) and cache.withholds and state.shape != cache.shape:
                store.caches.redact(self._lease, cache.id, cache.body)
        self._has_redacted = True

    async def _watch(self, member: Member) -> None:
        """Start the feeds, unless those that run are the right ones."""
        around = self._around
        api = await asyncio.to_thread(around.connections.client, member)
        access, caches = api.access, around.catalog.caches(member)
        singletons = [
            c.name for c in around.catalog.controllers.values() if c.singleton and c.runs_in(member)
        ]
        wanted = (access, member.identity, {id: cache.shape for id, cache in caches.items()}, singletons)
        if wanted == self._watched:
            return
        await self._stop_feeds()
        await around.in_store(self._prepare, caches, singletons)
        self._client = StreamClient(access, watch_timeout=around.settings.watch_timeout)
        release = ServerRelease(self._client)
        registration = {id for kind in around.catalog.always_on.at_home for id in cache_ids(kind).values()}
        for id, cache in caches.items():
            feed = CacheFeed(
                around,
                self._lease,
                member.identity,
                cache,
                self._client,
                api=api,
                release=release,
                on_health=self._unsettled.set,
                on_change=self._registrar.poke if self._registrar and id in registration else lambda: None,
            )
            self._feeds[feed] = asyncio.create_task(feed.run())
            if cache.has_selectors:
                outside = OutsideFeed(around, self._lease, cache, self._client)
                self._outside_feeds[id] = outside, asyncio.create_task(outside.run())
        self._watched = wanted

    def _prepare(self, caches: Iterable[str], singletons: Iterable[str]) -> None:
        store, cluster = self._around.store, self._lease.cluster
        for unwanted in set(store.caches.ids(cluster)) - set(caches):
            store.caches.drop(self._lease, cluster, unwanted)  # unwatched, it would go stale
        jobs = (Job(name, singleton_key(name, cluster)) for name in singletons)
        store.queue.wake(jobs, "backlog", cause="watcher")

    async def _stop_feeds(self) -> None:
        tasks = [*self._feeds.values(), *(task for _, task in self._outside_feeds.values())]
        self._feeds, self._outside_feeds, self._watched = {}, {}, None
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
        shared = [feed for feed in self._feeds if feed.cache.shared]
        if failing := [feed for feed in shared if feed.phase == "failing"]:
            alike = [feed.cache.kind.kind for feed in failing if feed.error == failing[0].error]
            return Health(error=f"cannot watch {', '.join(dict.fromkeys(alike))}: {failing[0].error}")
        if not self._watched or any(feed.phase == "starting" for feed in shared):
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
                await self._around.in_store(self._around.store.registry.report, self._lease, health)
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
                    with suppress(ApiError):  # a refusal is an answer too
                        await asyncio.wait_for(self._client.resource(NAMESPACE), _PROBE_TIMEOUT)
                    await self._around.in_store(self._around.store.registry.reset_breaker, self._lease)
            self._tripped.clear()
