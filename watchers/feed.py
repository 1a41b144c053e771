"""Keeping one cache of one cluster current: list if need be, then watch, and resume after any failure."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import aclosing, nullcontext, suppress
from functools import partial
from typing import Literal

import structlog

from ..api.caches import Cache, type_name
from ..kube.failures import pause_owed
from ..kube.stream import BATCH_SIZE, Event, Query, StreamClient
from ..model.backoff import backoff
from ..model.errors import Expired, NotServed, UsageError, WireloomError
from ..model.objects import trimmed
from ..model.versions import is_older
from ..store.connection import Fenced, StoreUnavailable
from ..store.feeds import Change, Checkpoint
from ..store.leases import Lease
from .pacing import Pacer
from .surroundings import Surroundings

_LONGEST_RETRY = 4.0
_LONGEST_RETRY_IF_UNUSED = 15.0  # most clusters will never serve some shared kind

log = structlog.get_logger()


class CacheFeed:
    """`on_health` is called when `phase` or `error` changes, and `on_change` when the cache has."""

    def __init__(
        self,
        around: Surroundings,
        lease: Lease,
        identity: str,
        cache: Cache,
        client: StreamClient,
        *,
        on_health: Callable[[], None],
        on_change: Callable[[], None],
    ) -> None:
        self.cache = cache
        self.phase: Literal["starting", "watching", "absent", "failing"] = "starting"
        self.error = ""
        self._around = around
        self._crowd = around.crowd
        self._lease = lease
        self._identity = identity
        self._client = client
        self._on_health = on_health
        self._on_change = on_change
        self._writer = around.store.caches.feed(lease, cache.id)
        self._log = log.bind(cluster=lease.cluster, kind=cache.kind.kind)
        self._pacer = Pacer(rate=100, burst=100, longest=0.05)  # of events
        self._expired = False
        self._failures = 0
        self._unreported_restarts = 0
        self._last_contact: float | None = None

    async def run(self) -> None:
        with self._crowd.joined():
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
                pass  # the watcher reports the one, and ends this feed after the other
            except NotServed:
                self._last_contact = time.monotonic()
                await self._fall_back("absent", "")
                longest = _LONGEST_RETRY if self.cache.full else _LONGEST_RETRY_IF_UNUSED
                shortest = self._crowd.pause_before_poll(declared=self.cache.full)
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
        turn = self._crowd.turn_to_connect(has_failed=self.phase != "starting")
        async with nullcontext() if self.phase == "watching" else turn:
            query, position = await self._catch_up()
        self._on_change()
        while True:
            began, before = time.monotonic(), position
            position = await self._watch(query, position)
            cut_short = time.monotonic() - began < self._around.settings.watch_timeout / 2
            if cut_short or position == before:  # a watch from a version in the future hears nothing
                return

    async def _catch_up(self) -> tuple[Query, str]:
        """What to watch, and from where. It lists only if the saved position will not do."""
        cache, kind = self.cache, self.cache.kind
        saved = await self._open()
        resource = await self._client.resource(kind)
        if cache.namespace and not resource.namespaced:
            raise UsageError(f"{kind} is cluster-scoped, so it cannot be narrowed to namespaces")
        query = Query(resource, cache.namespace, kind.labels, kind.fields, metadata_only=cache.metadata_only)

        replaced = self._identity not in ("", saved.origin)
        rebuild = replaced or bool(
            saved.newest and is_older(await self._client.current_version(query), saved.newest)
        )
        position = saved.position
        if rebuild or self._expired or not position or saved.shape != cache.shape:
            position = await self._list(query, origin=self._identity or saved.origin, rebuild=rebuild)
        return query, position

    async def _open(self) -> Checkpoint:
        # A new writer each time, so that a call of the last session that is still under way is refused.
        self._writer = self._around.store.caches.feed(self._lease, self.cache.id)
        saved = await self._around.in_store(
            self._writer.open,
            type_name(self.cache.kind),
            origin=self._identity,
            restarts=self._unreported_restarts,
            silent_for=self._last_contact and time.monotonic() - self._last_contact,
        )
        self._unreported_restarts, self._last_contact = 0, None
        return saved

    async def _list(self, query: Query, *, origin: str, rebuild: bool) -> str:
        cache, cluster, in_store = self.cache, self._lease.cluster, self._around.in_store
        began, count, version = time.monotonic(), 0, ""
        begin = partial(
            self._writer.begin_list,
            shape=cache.shape,
            provides=cache.provides,
            namespaced=query.resource.namespaced,
            rebuild=rebuild,
            names=(query.resource.plural, *query.resource.short_names),
        )
        await in_store(begin)
        async with aclosing(self._client.pages(query, turns=self._crowd.page_turns)) as pages:
            async for page in pages:
                if page.starts_over:  # What only the earlier pages showed has since been deleted.
                    await in_store(begin)
                    count = 0
                kept = filter(cache.keeps, page.items)
                await in_store(self._writer.add_page, (cache.stored(cluster, trimmed(obj)) for obj in kept))
                count, version = count + len(page.items), page.version
                page.items.clear()  # or it would be kept for as long as the next page takes
        await in_store(self._writer.end_list, version, provides=cache.provides, origin=origin)
        self._expired = False
        report = self._log.info if cache.full else self._log.debug
        report("rebuilt" if rebuild else "listed", objects=count, ms=round((time.monotonic() - began) * 1000))
        return version

    async def _watch(self, query: Query, position: str) -> str:
        began, stretch = time.monotonic(), self._crowd.stretch(declared=self.cache.full)
        try:
            async with aclosing(self._client.watch(query, position, stretch=stretch)) as batches:
                async for events in batches:
                    self._last_contact = time.monotonic()
                    if events:
                        position = events[-1].object["metadata"]["resourceVersion"]
                        await self._around.in_store(self._writer.commit, self._changes(events), position)
                        self._on_change()
                        if len(events) < BATCH_SIZE and (
                            pause := self._pacer.pause(time.monotonic(), len(events))
                        ):
                            await asyncio.sleep(pause)
                    elif self.phase != "watching":
                        await self._enter("watching", "")
            self._last_contact = time.monotonic()
        finally:
            if time.monotonic() - began > 0.5:
                self._failures = 0
        return position

    def _changes(self, events: list[Event]) -> Iterator[Change]:
        for event in events:
            if event.type == "BOOKMARK":
                continue
            if event.type == "DELETED" or not self.cache.keeps(event.object):
                yield self.cache.removed(event.object)
            else:
                yield self.cache.stored(self._lease.cluster, trimmed(event.object))

    async def _fail(self, error: str) -> None:
        self._unreported_restarts += 1
        await self._fall_back("failing", error)

    async def _fall_back(self, phase: Literal["absent", "failing"], error: str) -> None:
        if (phase, error) != (self.phase, self.error):
            with suppress(Fenced, StoreUnavailable):  # the next attempt reports it again
                await self._enter(phase, error)

    async def _enter(self, phase: Literal["watching", "absent", "failing"], error: str) -> None:
        await self._around.in_store(self._writer.report, error, absent=phase == "absent")
        if phase == "absent" and self.cache.full:
            self._log.warning(
                f"the cluster does not serve {self.cache.kind}: check the name, or install its CRD"
            )
        elif error and (self.cache.full or not self.cache.shared):  # the cluster's health covers the others
            self._log.warning("cannot watch", error=error)
        self.phase, self.error = phase, error
        self._on_health()
        self._on_change()
