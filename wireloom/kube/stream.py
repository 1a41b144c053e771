"""Lists and watches on asyncio, so that one process can keep thousands open."""

import asyncio
import math
import random
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, nullcontext
from dataclasses import dataclass
from typing import Self

import aiohttp

from ..model.errors import Expired, Unreachable, WireloomError
from ..model.kinds import Kind
from ..model.objects import Object
from . import discovery, failures
from .auth.access import Access
from .auth.credentials import Authenticator
from .http.lines import LineBuffer
from .http.retries import seconds_asked
from .http.session import Refused, Session
from .resources import PAGE_SIZE, ApiResource, discovery_path, with_query

BATCH_SIZE = 500
PROBE_TIMEOUT = 30.0
PAGE_TIMEOUT = 90.0  # above the 60 s after which a server gives up by itself, and says why

_LARGE_PAGE = 64 << 10
_JSON = "application/json"
_METADATA = f"{_JSON};as=PartialObjectMetadata;g=meta.k8s.io;v=v1,{_JSON}"
_METADATA_LIST = f"{_JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,{_JSON}"
_EVENT_TYPES = ("ADDED", "MODIFIED", "DELETED", "BOOKMARK")


@dataclass(frozen=True)
class Query:
    resource: ApiResource
    namespace: str = ""
    labels: str = ""
    fields: str = ""
    metadata_only: bool = False

    def path(self, parameters: dict[str, str]) -> str:
        selectors = {"labelSelector": self.labels, "fieldSelector": self.fields}
        return with_query(self.resource.collection_path(self.namespace), selectors | parameters)


@dataclass(frozen=True, slots=True, repr=False)
class Page:
    items: list[Object]
    version: str  # of the whole list, so the same on every page
    starts_over: bool = False  # The earlier pages are void: they were of a list that has expired.


@dataclass(frozen=True, slots=True, repr=False)
class Event:
    type: str
    object: Object


class StreamClient:
    """One cluster's lists and watches. Wrap an iterator that you may leave early in `contextlib.aclosing`."""

    def __init__(
        self, access: Access, *, watch_timeout: float = 60, authenticator: Authenticator | None = None
    ) -> None:
        self.access = access
        self._watch_timeout = watch_timeout
        self._session = Session(access, authenticator or Authenticator(access))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._session.aclose()

    async def version(self) -> Object:
        return await self._fetch_json("/version", _JSON, None)

    async def resource(self, kind: Kind) -> ApiResource:
        """Asks the server every time. Raises NotServed."""
        document = await self._fetch_json(discovery_path(kind.api_version), _JSON, kind)
        return ApiResource.from_discovery(kind, document, self.access.server)

    async def current_version(self, query: Query) -> str:
        page = await self._fetch_json(query.path({"limit": "1"}), _METADATA_LIST, query.resource)
        return self._version_of(page)

    async def pages(
        self, query: Query, *, turns: asyncio.Semaphore | None = None
    ) -> AsyncGenerator[Page, None]:
        """A consistent list: at least one page.

        One that outlasts the server's history starts over in a single request, as client-go's pager does,
        since new pages could expire in turn. A large page takes a slot of `turns` until it is consumed.
        """
        has_begun = False
        try:
            async with aclosing(self._pages(query, str(PAGE_SIZE), turns)) as pages:
                async for page in pages:
                    has_begun = True
                    yield page
            return
        except Expired:
            if not has_begun:
                raise
        is_first = True
        async with aclosing(self._pages(query, "", turns)) as pages:
            async for whole in pages:
                # It is cut into pages, since a consumer stores each in one step, which must be short.
                while is_first or whole.items:
                    items, whole.items[:PAGE_SIZE] = whole.items[:PAGE_SIZE], []
                    yield Page(items, whole.version, starts_over=is_first)
                    is_first = False

    async def _pages(
        self, query: Query, limit: str, turns: asyncio.Semaphore | None
    ) -> AsyncGenerator[Page, None]:
        accept = _METADATA_LIST if query.metadata_only else _JSON

        def fetch(token: str) -> asyncio.Task[bytes]:
            path = query.path({"limit": limit, "continue": token})
            return asyncio.create_task(self._fetch(path, accept, query.resource, PAGE_TIMEOUT))

        upcoming = fetch("")
        try:
            while True:
                body = await upcoming
                async with turns if turns and len(body) > _LARGE_PAGE else nullcontext():
                    page = failures.decode(body, self.access.server)
                    version = self._version_of(page)
                    if token := page["metadata"].get("continue"):
                        upcoming = fetch(token)
                        await asyncio.sleep(0)  # send the request before the consumer takes the loop
                    yield Page([_typed(item, query) for item in page.pop("items", None) or ()], version)
                if not token:
                    return
        finally:
            if not upcoming.cancel() and not upcoming.cancelled():
                upcoming.exception()  # or asyncio logs a failure that nobody was waiting for

    async def watch(
        self, query: Query, version: str, *, stretch: float = 1
    ) -> AsyncGenerator[list[Event], None]:
        """An empty batch once the server accepts, then the changes after `version` until it closes.

        `stretch` multiplies the watch's timeout.
        Raises Expired if `version` has left the server's history, and Unreachable if the server falls silent.
        """
        longest = max(1, int(self._watch_timeout * stretch))
        seconds = random.randint(math.ceil(longest * 0.6), longest)
        grace = min(5.0, 1 + seconds / 10)
        parameters = {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": str(seconds)}
        path = query.path(parameters | {"resourceVersion": version})
        accept = _METADATA if query.metadata_only else _JSON
        response = await self._open(path, accept, query.resource, PAGE_TIMEOUT, (seconds + grace) / stretch)
        try:
            deadline = time.monotonic() + seconds + grace
            yield []
            buffer = LineBuffer()
            # A consumer that is behind reads past the deadline, for as long as there is more to read.
            while chunk := await self._next_chunk(response, max(deadline - time.monotonic(), grace)):
                lines = buffer.feed(chunk)
                for start in range(0, len(lines), BATCH_SIZE):
                    events, error = self._events(lines[start : start + BATCH_SIZE], query)
                    if events:
                        yield events
                    if error:
                        raise error
                if buffer.overflowing:
                    raise Unreachable(f"{self.access.server} sent a watch event that does not end")
        finally:
            response.release()  # keeps the connection only if the stream was read to its end

    async def _next_chunk(self, response: aiohttp.ClientResponse, timeout: float) -> bytes:
        with self._session.network_faults():
            try:
                async with asyncio.timeout(timeout):
                    return await response.content.readany()
            except aiohttp.ClientPayloadError:
                return b""  # closed without a last chunk, as proxies do; resuming loses nothing

    def _events(self, lines: list[bytes], query: Query) -> tuple[list[Event], WireloomError | None]:
        """The events up to the first failure, and that failure."""
        events: list[Event] = []
        for line in lines:
            match failures.parse_object(line):
                case {"type": "ERROR", "object": dict(status)}:
                    return events, self._refusal(status, query.resource)
                case {"type": change, "object": {"metadata": dict()} as obj} if change in _EVENT_TYPES:
                    events.append(Event(change, _typed(obj, query)))
                case _:
                    return events, Unreachable(f"{self.access.server} sent a line that is not a watch event")
        return events, None

    async def _fetch_json(self, path: str, accept: str, kind: Kind | ApiResource | None) -> Object:
        return failures.decode(await self._fetch(path, accept, kind, PROBE_TIMEOUT), self.access.server)

    async def _fetch(self, path: str, accept: str, kind: Kind | ApiResource | None, timeout: float) -> bytes:
        deadline = time.monotonic() + timeout
        async with await self._open(path, accept, kind, timeout, per_try=timeout) as response:
            with self._session.network_faults():
                async with asyncio.timeout(deadline - time.monotonic()):
                    return await response.read()

    async def _open(
        self, path: str, accept: str, kind: Kind | ApiResource | None, timeout: float, per_try: float
    ) -> aiohttp.ClientResponse:
        try:
            return await self._session.get(path, accept, timeout, per_try)
        except Refused as refused:
            status = refused.status
        raise await self._explain_404(kind) if status["code"] == 404 else self._refusal(status, kind)

    async def _explain_404(self, asked_for: Kind | ApiResource | None) -> WireloomError:
        """Check a 404 one level up: a resource's in its group's discovery, and a group's at the root."""
        if asked_for is None:
            return discovery.no_discovery(self.access.server)
        if isinstance(asked_for, ApiResource):
            served = await self.resource(Kind(asked_for.api_version, asked_for.kind))
            has_moved = served.plural != asked_for.plural
            return failures.not_served(asked_for) if has_moved else discovery.stray_404(asked_for)
        for accept in discovery.ROOT_FORMATS:
            root = await self._fetch_json(discovery.root_path(asked_for), accept, None)
            if discovery.leaves_out(root, asked_for, self.access.server):
                return failures.not_served(asked_for)
        return discovery.stray_404(asked_for)

    def _refusal(self, status: Object, kind: Kind | ApiResource | None) -> WireloomError:
        if status.get("code") == 404:  # It came within a watch, and the next connection will learn why.
            return discovery.stray_404(kind)
        error = failures.refusal(status, str(kind or self.access.server))
        match status:
            case {"details": {"retryAfterSeconds": int(seconds) | float(seconds)}} if error.code >= 500:
                error = failures.Throttled(str(error), code=error.code, reason=error.reason)
                error.retry_after = seconds_asked(str(math.ceil(seconds)))
        return error

    def _version_of(self, page: Object) -> str:
        match page:
            case {"metadata": {"resourceVersion": str(version)}}:
                return version
        # Taking this for an empty list would present every object as deleted.
        raise Unreachable(f"{self.access.server} answered a list with something that has no version")


def _typed(obj: Object, query: Query) -> Object:
    if query.metadata_only:  # a server that cannot send metadata alone sends everything
        obj = {"metadata": obj["metadata"]}
    return query.resource.typed(obj)
