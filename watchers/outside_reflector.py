"""Waking the keys that have read an object outside a narrowed cache's selectors.

No selector can ask for a set of names, so this watches the metadata of the whole kind. It does so only while
some key depends on such an object, and stores only those objects' versions.
"""

import asyncio
import re
import time
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import replace

import structlog

from ..api.cache_specs import CacheSpec
from ..kube.failures import pause_owed
from ..kube.stream import Event, Query, StreamClient
from ..model.backoff import backoff
from ..model.errors import Expired, NotServed, WireloomError
from ..model.objects import name_of, version_of
from ..model.versions import is_older
from ..store.cache.cluster_locks import ClusterLock
from ..store.cache.outside_reads import OutsideReads, Sighting
from ..store.errors import Fenced, StoreUnavailable
from .context import WatcherContext
from .pacing import Pacer
from .staleness import Replay, may_be_custom

_MOST_ASKED_BY_NAME = 100  # For more, one list of the kind's metadata is cheaper.
_LONGEST_RETRY = 15.0

log = structlog.get_logger()


class OutsideReflector:
    """Follows the versions of the objects that runs have read outside one cache's selectors."""

    def __init__(
        self, context: WatcherContext, lock: ClusterLock, cache: CacheSpec, client: StreamClient
    ) -> None:
        self._context = context
        self._lock = lock
        self._cache = cache
        self._client = client
        self._outside = OutsideReads(context.store.connection, lock.cluster, cache.id)
        self._log = log.bind(cluster=lock.cluster, kind=cache.kind.kind)
        self._pacer = Pacer(rate=100, burst=100, longest=0.05)
        self._news = asyncio.Event()
        self._schema_is_in_doubt = False

    def poke(self) -> None:
        """Workers have noted reads that are still to be checked."""
        self._news.set()

    async def run(self) -> None:
        failures = 0
        while True:
            began, shortest = time.monotonic(), 0.0
            try:
                if not await self._session():
                    await self._news.wait()
                    continue
            except Expired:
                self._schema_is_in_doubt = may_be_custom(self._cache.kind)
            except (Fenced, StoreUnavailable, NotServed):
                pass  # The watcher and the cache's own reflector report these.
            except WireloomError as error:
                if not failures:
                    self._log.warning("cannot watch the objects outside the selectors", error=str(error))
                shortest = pause_owed(error)
            except Exception:
                self._log.exception("a feed broke, and starts again")
            failures = 1 if time.monotonic() - began > _LONGEST_RETRY else failures + 1
            await asyncio.sleep(shortest + backoff(failures, first=0.1, cap=_LONGEST_RETRY))

    async def _session(self) -> bool:
        """Follow the objects for as long as any is read. Returns whether there were any to begin with."""
        self._news.clear()
        await self._context.in_store(self._outside.take_unchecked)
        if not (names := await self._context.in_store(self._outside.prune)):
            return False
        resource = await self._client.resource(self._cache.kind)
        fields = self._cache.fields_covering(names)
        query = Query(resource, self._cache.namespace, fields=fields, metadata_only=True)
        resource_version = await self._client.current_version(query)
        await self._check(query, names, revised=self._schema_is_in_doubt)
        self._schema_is_in_doubt = False
        tasks = [
            asyncio.create_task(one)
            for one in (self._watch(query, resource_version), self._check_news(query))
        ]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            await asyncio.gather(*done)
        finally:
            for task in tasks:
                task.cancel()
        return True

    async def _check_news(self, query: Query) -> None:
        while True:
            await self._news.wait()
            self._news.clear()
            names = await self._context.in_store(self._outside.take_unchecked)
            if query.fields and not self._cache.fields_covering(names):
                return  # The next session has a wider watch.
            await self._check(query, names)

    async def _check(self, query: Query, names: Sequence[str], *, revised: bool = False) -> None:
        """Ask for the objects, since one may have changed between a run's read and the note of it."""
        versions = dict.fromkeys(names, "")
        queries = [query] if len(names) > _MOST_ASKED_BY_NAME else [_only(query, name) for name in names]
        for one in queries:
            async with aclosing(self._client.pages(one)) as pages:
                async for page in pages:
                    found = {name_of(obj): version_of(obj) for obj in page.items}
                    versions |= {name: found[name] for name in found if name in versions}
                    page.items.clear()
        seen = [Sighting(*pair) for pair in versions.items()]
        await self._context.in_store(self._outside.commit, self._lock, seen, ordered=False, revised=revised)

    async def _watch(self, query: Query, resource_version: str) -> None:
        """Returns when no object is read any more, or the server has gone back in time."""
        replay, short_watches = Replay(resource_version), 0
        while True:
            began = time.monotonic()
            async with aclosing(
                self._client.watch(query, replay.start, pause=self._pacer.pause_after)
            ) as batches:
                async for batch in batches:
                    if events := replay.unseen(batch):
                        replay.advance(version_of(events[-1].object))
                        await self._commit(events)
                    del events
                    batch.clear()  # An idle watch must not keep its last objects.
            replay.advance(replay.resource_version)
            if not await self._context.in_store(self._outside.prune):
                return
            if is_older(await self._client.current_version(query), replay.resource_version):
                return
            short_watches = short_watches + 1 if time.monotonic() - began < 0.5 else 1
            await asyncio.sleep(backoff(short_watches, first=0.1, cap=_LONGEST_RETRY))

    async def _commit(self, events: list[Event]) -> None:
        seen = [_sighting(event) for event in events if event.type != "BOOKMARK"]
        await self._context.in_store(self._outside.commit, self._lock, seen, ordered=True)


def _only(query: Query, stored_as: str) -> Query:
    namespace, _, name = stored_as.partition("/")
    escaped = re.sub(r"[\\,=]", r"\\\g<0>", name)
    return replace(query, namespace=namespace, fields=f"metadata.name={escaped}")


def _sighting(event: Event) -> Sighting:
    uid = event.object["metadata"].get("uid") or "unknown"
    return Sighting(name_of(event.object), version_of(event.object), uid if event.type == "DELETED" else "")
