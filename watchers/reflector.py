"""Keeping one cache of one cluster current: list if need be, then watch, and resume after any failure."""

import asyncio
import itertools
import math
import time
from collections.abc import Callable, Iterator
from contextlib import aclosing, nullcontext, suppress
from typing import Literal

import structlog

from ..api.cache_specs import CacheSpec
from ..kube.client import KubeClient
from ..kube.failures import pause_owed
from ..kube.stream import PAGE_TIMEOUT, SHORTEST_WATCH, Event, Query, StreamClient
from ..model.backoff import backoff
from ..model.errors import Expired, Forbidden, NotServed, UsageError, WireloomError
from ..model.kinds import type_name
from ..model.objects import Object, trimmed
from ..model.versions import is_older
from ..store.cache.cluster_locks import ClusterLock
from ..store.cache.writer import POLLED, UNLISTED, Change, Checkpoint
from ..store.errors import Fenced, StoreUnavailable
from .context import WatcherContext
from .pacing import Pacer
from .staleness import Replay, ServerRelease, may_be_custom

_LONGEST_RETRY = 4.0
_LONGEST_RETRY_IF_UNUSED = 15.0  # Most clusters will never serve one or another shared kind.
_POLL_INTERVAL = 15.0  # A kind with no watch is listed as often as metrics-server has new figures.
_DISPUTE_INTERVAL = 300.0  # A server whose lists and gets never agree must not be listed all the time.
_RELEASE_IN_DOUBT = 1.0  # After a broken watch, an older answer may be from before an upgrade.
_FEW_EVENTS = 32  # Storing so many keeps the event loop for a few milliseconds.

log = structlog.get_logger()


class Reflector:
    """Lists and watches one kind in one cluster, and writes what it sees to that kind's cache.

    `on_health` is called when `phase` or `error` changes, and `on_change` when the cache has.
    """

    def __init__(
        self,
        context: WatcherContext,
        lock: ClusterLock,
        identity: str,
        cache: CacheSpec,
        client: StreamClient,
        *,
        api: KubeClient,
        release: ServerRelease,
        on_health: Callable[[], None],
        on_change: Callable[[], None],
    ) -> None:
        self.cache = cache
        self.phase: Literal["starting", "watching", "absent", "failing"] = "starting"
        self.error = ""
        self._context = context
        self._connect_limiter = context.connect_limiter
        self._lock = lock
        self._identity = identity
        self._client = client
        self._api = api
        self._release = release
        self._on_health = on_health
        self._on_change = on_change
        self._writer = context.store.caches.writer(lock, cache.id)
        self._log = log.bind(cluster=lock.cluster, kind=cache.kind.kind)
        self._pacer = Pacer(rate=100, burst=100, longest=0.05)
        self._expired = False
        self._release_max_age = _RELEASE_IN_DOUBT
        self._listed_release = ""
        self._next_dispute = -math.inf
        self._replay: Replay | None = None
        self._failures = 0
        self._unreported_restarts = 0
        self._last_contact: float | None = None

    async def run(self) -> None:
        with self._connect_limiter.joined():
            await self._keep_trying()

    async def _keep_trying(self) -> None:
        while True:
            shortest, longest = 0.0, _LONGEST_RETRY
            try:
                await self._session()
            except Expired:
                self._expired = True
                self._unreported_restarts += 1
            except (Fenced, StoreUnavailable):
                # The watcher logs a Redis outage itself, and stops this reflector once its lock is lost.
                pass
            except NotServed:
                self._last_contact = time.monotonic()
                await self._fall_back("absent", "")
                longest = _LONGEST_RETRY if self.cache.full else _LONGEST_RETRY_IF_UNUSED
                shortest = self._connect_limiter.pause_before_poll(declared=self.cache.full)
            except Forbidden as error:
                await self._fail(await self._empty_if_namespace_is_gone() or str(error))
            except WireloomError as error:
                await self._fail(str(error))
                shortest = pause_owed(error)
            except Exception as error:
                self._log.exception("a feed broke, and starts again")
                await self._fail(f"{type(error).__name__}: {error}")
            self._failures += 1
            await asyncio.sleep(shortest + backoff(self._failures, first=0.1, cap=longest))

    async def _session(self) -> None:
        """Returns when the server's history is in doubt, since each session begins by checking it."""
        turn = self._connect_limiter.turn_to_connect(has_failed=self.phase != "starting")
        async with nullcontext() if self.phase == "watching" else turn:
            query, resource_version = await self._catch_up()
        self._on_change()
        timeout = self._context.settings.watch_timeout
        if resource_version is None:
            await self._rest_between_polls(min(_POLL_INTERVAL, timeout))
            return
        for renewals in itertools.count():
            stretch = self._connect_limiter.stretch(declared=self.cache.full, is_renewal=renewals > 0)
            began, before, self._release_max_age = time.monotonic(), resource_version, _RELEASE_IN_DOUBT
            resource_version = await self._watch(query, resource_version, stretch)
            if (lasted := time.monotonic() - began) < timeout / 2:
                return
            # An upgrade restarts the servers, so one that has kept a watch to its end is seldom asked.
            was_kept = lasted >= int(timeout * stretch) * SHORTEST_WATCH
            self._release_max_age = timeout * (self._connect_limiter.longest_stretch if was_kept else 1)
            # A watch that heard nothing may have begun at a version that the server has yet to reach.
            if resource_version == before:
                return
            if self._heeds(self._writer.is_disputed) or await self._has_other_release():
                return

    async def _catch_up(self) -> tuple[Query, str | None]:
        """What to watch, and from where, if the kind has a watch. It lists only if it must."""
        cache, kind = self.cache, self.cache.kind
        saved = await self._open()
        resource = await self._client.resource(kind)
        if cache.namespace and not resource.namespaced:
            advice = ': to read it with --only-namespace, declare it as a Resource with scope="Cluster"'
            advice = advice if self._context.settings.only_namespace else ""
            raise UsageError(f"{kind} is cluster-scoped, so it cannot be narrowed to namespaces{advice}")
        query = Query(resource, cache.namespace, kind.labels, kind.fields, metadata_only=cache.metadata_only)

        replaced, origin = self._identity not in ("", saved.origin), self._identity or saved.origin
        if not {"list", "watch"} <= set(resource.verbs):
            await self._poll(query, origin=origin, rebuild=replaced)
            return query, None
        rebuild = replaced or bool(
            saved.newest and is_older(await self._client.current_version(query), saved.newest)
        )
        self._listed_release, resource_version = saved.server, saved.resource_version
        upgraded, disputed = await self._has_other_release(), self._heeds(saved.disputed)
        if (
            rebuild
            or upgraded
            or disputed
            or self._expired
            or not resource_version
            or saved.shape != cache.shape
        ):
            # Metadata cannot show whether the rest of a sensitive object has changed.
            unknowable = cache.full and kind.sensitive and (upgraded or may_be_custom(kind))
            resource_version = await self._list(
                query, origin=origin, rebuild=rebuild, assume_revised=unknowable
            )
            self._replay = Replay(resource_version) if may_be_custom(kind) else None
            if disputed:
                self._next_dispute = time.monotonic() + _DISPUTE_INTERVAL
        elif may_be_custom(kind) and not (self._replay and self._replay.resource_version == resource_version):
            self._replay = Replay(resource_version, saved.replay_from)
        return query, resource_version

    async def _empty_if_namespace_is_gone(self) -> str:
        """Empty the cache if its namespace does not exist, and then return the error to show.

        A cache that never synced would park the keys of other namespaces.
        """
        cache = self.cache
        is_gone = await asyncio.to_thread(
            self._api.lacks_namespace, cache.namespace, time.monotonic() + PAGE_TIMEOUT
        )
        if not is_gone:
            return ""
        notice = f"namespace {cache.namespace} does not exist, and reads as empty: stop naming it, or make it"
        if self.error != notice:
            try:
                query = Query(await self._client.resource(cache.kind), cache.namespace)
                await self._begin_list(query, cache.provides, rebuild=True)
                await self._context.in_store(
                    self._writer.end_list, "", provides=cache.provides, origin=self._identity
                )
            except WireloomError as error:  # The next attempt begins again.
                return str(error)
        return notice

    def _heeds(self, is_disputed: bool) -> bool:
        return is_disputed and time.monotonic() >= self._next_dispute

    async def _has_other_release(self) -> bool:
        """With several API servers, a watch can outlast an upgrade and never be answered with 410 Gone."""
        return await self._release.get(max_age=self._release_max_age) not in ("", self._listed_release)

    async def _open(self) -> Checkpoint:
        # A new writer each time, so that a call of the last session that is still under way is refused.
        self._writer = self._context.store.caches.writer(self._lock, self.cache.id)
        saved = await self._context.briefly_in_store(
            self._writer.open,
            type_name(self.cache.kind),
            origin=self._identity,
            restarts=self._unreported_restarts,
            silent_for=self._last_contact and time.monotonic() - self._last_contact,
            stubs=self.cache.marks_stubs,
            unmapped=self.cache.unmapped,
        )
        self._unreported_restarts, self._last_contact = 0, None
        return saved

    async def _list(self, query: Query, *, origin: str, rebuild: bool, assume_revised: bool) -> str:
        cache, began = self.cache, time.monotonic()
        release = await self._release.get(max_age=math.inf)
        await self._begin_list(query, cache.provides, rebuild=rebuild)
        count, version = await self._store_pages(
            query, cache.provides, rebuild=rebuild, assume_revised=assume_revised
        )
        await self._context.in_store(
            self._writer.end_list, version, provides=cache.provides, origin=origin, server=release
        )
        self._expired, self._listed_release = False, release
        report = self._log.info if cache.full else self._log.debug
        report("rebuilt" if rebuild else "listed", objects=count, ms=round((time.monotonic() - began) * 1000))
        return version

    async def _store_pages(
        self,
        query: Query,
        provides: list[str],
        *,
        rebuild: bool,
        assume_revised: bool = False,
        versioned: bool = True,
    ) -> tuple[int, str]:
        """Store the objects of a list that has been begun, and return their number and the list's version."""
        count, version = 0, ""
        async with aclosing(self._client.pages(query, versioned=versioned)) as pages:
            async for page in pages:
                if page.starts_over:  # An object that only the abandoned pages had must be pruned.
                    await self._begin_list(query, provides, rebuild=rebuild)
                    count = 0
                await self._add_page(page.items, assume_revised=assume_revised)
                count, version = count + len(page.items), page.version
                page.items.clear()  # This frees the page while the next one is fetched.
        return count, version

    async def _begin_list(self, query: Query, provides: list[str], *, rebuild: bool) -> None:
        await self._context.in_store(
            self._writer.begin_list,
            shape=self.cache.shape,
            provides=provides,
            namespaced=query.resource.namespaced,
            rebuild=rebuild,
            names=(query.resource.plural, *query.resource.short_names),
        )

    async def _add_page(self, objects: list[Object], *, assume_revised: bool) -> None:
        cache, cluster = self.cache, self._lock.cluster
        changes = (cache.stored(cluster, trimmed(obj)) for obj in objects if cache.keeps(obj))
        await self._context.in_store(self._writer.add_page, changes, assume_revised=assume_revised)

    async def _poll(self, query: Query, *, origin: str, rebuild: bool) -> None:
        """List a kind that has no watch. Runs read it live, and this is what wakes them."""
        cache, can_list = self.cache, "list" in query.resource.verbs
        provides = [*cache.provides, POLLED] if can_list else [POLLED, UNLISTED]
        await self._begin_list(query, provides, rebuild=rebuild)
        if can_list:
            await self._store_pages(query, provides, rebuild=rebuild, versioned=False)
        await self._context.in_store(self._writer.end_list, "", provides=provides, origin=origin)

    async def _rest_between_polls(self, seconds: float) -> None:
        if self.phase != "watching":
            await self._enter("watching", "")
        self._failures = 0
        await asyncio.sleep(seconds)

    async def _watch(self, query: Query, resource_version: str, stretch: float) -> str:
        began, replay = time.monotonic(), self._replay
        start = replay.start if replay else resource_version
        watch = self._client.watch(query, start, stretch=stretch, pause=self._pacer.pause_after)
        try:
            async with aclosing(watch) as batches:
                async for batch in batches:
                    self._last_contact = time.monotonic()
                    if events := replay.unseen(batch) if replay and start != resource_version else batch:
                        resource_version = await self._commit(events)
                    elif self.phase != "watching":
                        await self._enter("watching", "")
                    del events
                    batch.clear()  # An idle watch must not keep its last objects.
            self._last_contact = time.monotonic()
            if replay:
                replay.advance(resource_version)
        finally:
            if time.monotonic() - began > 0.5:
                self._failures = 0
        return resource_version

    async def _commit(self, events: list[Event]) -> str:
        """Store the events, and return the resource version that the watch has reached."""
        resource_version: str = events[-1].object["metadata"]["resourceVersion"]
        is_quiet = all(event.type == "BOOKMARK" for event in events)
        if self._replay:
            self._replay.advance(resource_version)
            # The version before a bookmark is a minute old, and could expire before another watcher uses it.
            self._writer.replay_from = "" if is_quiet else self._replay.start
        is_brief = is_quiet or (len(events) <= _FEW_EVENTS and not self.cache.calls_operator)
        in_store = self._context.briefly_in_store if is_brief else self._context.in_store
        await in_store(self._writer.commit, self._changes(events), resource_version)
        self._on_change()
        return resource_version

    def _changes(self, events: list[Event]) -> Iterator[Change]:
        for event in events:
            if event.type == "BOOKMARK":
                continue
            if event.type == "DELETED" or not self.cache.keeps(event.object):
                yield self.cache.removed(event.object)
            else:
                yield self.cache.stored(self._lock.cluster, trimmed(event.object))

    async def _fail(self, error: str) -> None:
        self._unreported_restarts += 1
        await self._fall_back("failing", error)

    async def _fall_back(self, phase: Literal["absent", "failing"], error: str) -> None:
        if (phase, error) != (self.phase, self.error):
            with suppress(Fenced, StoreUnavailable):  # The next attempt reports the phase again.
                await self._enter(phase, error)

    async def _enter(self, phase: Literal["watching", "absent", "failing"], error: str) -> None:
        await self._context.in_store(self._writer.report, error, absent=phase == "absent")
        if phase == "absent" and self.cache.full:
            self._log.warning(
                f"the cluster does not serve {self.cache.kind}: check the name, or install its CRD"
            )
        # An error of a cache that is only shared is logged with the cluster's health.
        elif error and (self.cache.full or not self.cache.shared):
            self._log.warning("cannot watch", error=error)
        self.phase, self.error = phase, error
        self._on_health()
        self._on_change()
