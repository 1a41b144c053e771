"""A list and then its changes, for blocking code, through disconnects and lost history."""

import asyncio
import queue
import time
from collections.abc import Iterator, Sequence
from contextlib import aclosing, closing

import structlog

from ..model import nesting
from ..model.backoff import backoff
from ..model.errors import ApiError, Expired, Unreachable
from ..model.kinds import Kind
from ..model.objects import Object, trimmed
from ..model.versions import is_older
from .background import Background
from .client import KubeClient
from .failures import pause_owed, unreachable
from .lists.gathering import GatheredList
from .stream import Event, Query, StreamClient

log = structlog.get_logger()

_BATCHES_AHEAD = 4
_SHORTEST_WATCH = 0.5  # one that ends sooner counts as a failure, so that reconnecting never spins


class ListWatch:
    """Lists and then watches a kind on a background thread, which starts at once.

    `timeout` bounds the first list, a silent watch, and how long a refusal may last.
    """

    def __init__(
        self, api: KubeClient, kind: Kind, namespaces: Sequence[str], labels: str, timeout: float
    ) -> None:
        self._timeout = timeout
        self._inbox: queue.SimpleQueue[list[Event] | None] = queue.SimpleQueue()
        self.stopped = False
        self._work = Background(self._run(api, kind, namespaces, labels))
        self._work.outcome.add_done_callback(lambda _: self._inbox.put(None))

    def take(self, timeout: float | None) -> list[Event]:
        """First what exists, and then changes. Empty once stopped, or if none came in time."""
        try:
            batch = self._inbox.get(timeout=timeout)
        except queue.Empty:
            return []
        if batch is None and not self.stopped:
            self._work.outcome.result()
        return batch or []

    def stop(self) -> None:
        self.stopped = True
        self._work.stop()

    async def _run(self, api: KubeClient, kind: Kind, namespaces: Sequence[str], labels: str) -> None:
        client = StreamClient(api.access, watch_timeout=self._timeout, authenticator=api.authenticator)
        async with client:
            try:
                async with asyncio.timeout(self._timeout):
                    resource = await client.resource(kind)
                    scopes = [
                        _KnownObjects(client, Query(resource, namespace, labels, kind.fields))
                        for namespace in (namespaces if resource.namespaced else [""])
                    ]
                    self._inbox.put([event for scope in scopes for event in await scope.relist()])
            except TimeoutError as error:
                raise unreachable(api.access.server, error) from None
            try:
                async with asyncio.TaskGroup() as group:
                    for scope in scopes:
                        group.create_task(self._watch(scope))
            except ExceptionGroup as failed:
                raise failed.exceptions[0] from None

    async def _watch(self, scope: "_KnownObjects") -> None:
        failures, expired, refused_since = 0, False, None
        while True:
            started = time.monotonic()
            try:
                if expired or (failures and await scope.has_rewound()):
                    await self._deliver(await scope.relist())
                    expired = False
                async with aclosing(scope.client.watch(scope.query, scope.version)) as batches:
                    async for events in batches:
                        refused_since = None
                        await self._deliver(list(scope.record(events)))
                failures = 0 if time.monotonic() - started >= _SHORTEST_WATCH else failures + 1
            except Expired:
                failures, expired = failures + 1, True
            except (ApiError, Unreachable) as error:
                if isinstance(error, ApiError) and error.code < 500 and error.code != 429:
                    # A server that has just started refuses until it has loaded its roles and CRDs.
                    refused_since = refused_since or time.monotonic()
                    if time.monotonic() - refused_since >= self._timeout:
                        raise
                failures = 1 if time.monotonic() - started >= self._timeout else failures + 1
                log.warning("a watch will be resumed", kind=str(scope.query.resource), error=str(error))
                await asyncio.sleep(pause_owed(error))
            if failures:
                await asyncio.sleep(backoff(failures, first=0.1, cap=5))

    async def _deliver(self, events: list[Event]) -> None:
        while self._inbox.qsize() >= _BATCHES_AHEAD:  # a slow caller must not fill the memory
            await asyncio.sleep(0.02)
        if events:
            self._inbox.put(events)


class _KnownObjects:
    """The objects reported so far from one namespace, or from all, with which a new list is compared."""

    def __init__(self, client: StreamClient, query: Query) -> None:
        self.client = client
        self.query = query
        self.version = ""
        self._known: dict[tuple[str, ...], bytes] = {}  # not dicts, which the caller may change

    async def has_rewound(self) -> bool:
        """Whether the server's version is behind ours, as after a restore. A watch would stay silent."""
        return is_older(await self.client.current_version(self.query), self.version)

    async def relist(self) -> list[Event]:
        """List again, and return what changed. Deletions come first, as a name may have been reused."""
        with closing(GatheredList(str(self.query.resource))) as gathered:
            async with aclosing(self.client.pages(self.query)) as pages:
                async for page in pages:
                    if page.starts_over:
                        gathered.start_over()
                    items = [trimmed(obj) for obj in page.items]
                    gathered.add(items, nesting.dump({"items": items}))
            listed = {_identity(obj): obj for obj in gathered.objects()}
        before, self.version = self._known, page.version
        self._known = {identity: nesting.dump(obj) for identity, obj in listed.items()}
        gone = [Event("DELETED", nesting.load(seen)) for one, seen in before.items() if one not in listed]
        return gone + [
            Event("MODIFIED" if identity in before else "ADDED", obj)
            for identity, obj in listed.items()
            if identity not in before or not nesting.same_content(before[identity], self._known[identity])
        ]

    def record(self, events: list[Event]) -> Iterator[Event]:
        for event in events:
            self.version = event.object["metadata"].get("resourceVersion") or self.version
            if event.type == "BOOKMARK":
                continue
            obj = trimmed(event.object)
            if event.type == "DELETED":
                self._known.pop(_identity(obj), None)
            else:
                self._known[_identity(obj)] = nesting.dump(obj)
            yield Event(event.type, obj)


def _identity(obj: Object) -> tuple[str, ...]:
    return tuple(obj["metadata"].get(field, "") for field in ("namespace", "name", "uid"))
