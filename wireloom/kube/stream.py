"""Lists and watches on asyncio, so that one process can keep thousands open."""

import asyncio
import math
import random
import time
from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Self, cast

import aiohttp

from ..model.errors import Expired, Unreachable, WireloomError
from ..model.kinds import Kind
from ..model.objects import Object
from . import discovery, failures
from .auth.access import Access
from .auth.credentials import Authenticator
from .cooldowns import Cooldowns
from .http.download import Download
from .http.inflater import BrokenReply
from .http.lines import LineBuffer
from .http.read_budget import SMALL
from .http.retries import seconds_asked
from .http.session import READ_BUFFER, Refused, Session
from .limits import LARGEST_OBJECT
from .lists.guard import FEWEST_PER_PAGE, ListGuard, token_of
from .lists.paging import PageReader
from .lists.splitter import BATCH_BYTES, batches
from .resources import PAGE_SIZE, ApiResource, discovery_path, with_query

PROBE_TIMEOUT = 30.0
PAGE_TIMEOUT = 90.0  # above the 60 s after which a server gives up by itself, and says why
SHORTEST_WATCH = 0.9  # of its timeout. Lengths vary, so that watches which began together drift apart.

_PAGE_BYTES = 32 << 20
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
    version: str  # of the whole list. The last page has it, but others may not: a server can send it last.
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
        self._cooldowns = Cooldowns(access.server)
        self._page_sizes: dict[ApiResource, int] = {}  # for the kinds whose objects are large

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
        path, budget = query.path({"limit": "1"}), self._session.budget
        opening = partial(self._download, path, _METADATA_LIST, query.resource, PROBE_TIMEOUT)
        # It is read like any page, since a server that ignores the limit sends every object.
        with (
            self._reading(query.path({})),
            closing(PageReader(opening, budget, self.access.server)) as reader,
        ):
            async with aclosing(reader.read(ListGuard())) as parts:
                async for items, rest in parts:
                    items.clear()
                    page = rest or {}
        return self._version_of(page)

    async def pages(self, query: Query, *, versioned: bool = True) -> AsyncGenerator[Page, None]:
        """A consistent list: at least one page, each of a few megabytes at most, or of one object.

        One that outlasts the server's history starts over in a single request, as client-go's pager does,
        since new pages could expire in turn. Unless `versioned`, the list need not have a version.
        """
        has_begun = False
        try:
            async with aclosing(self._pages(query, paged=True, versioned=versioned)) as pages:
                async for page in pages:
                    has_begun = True
                    yield page
            return
        except Expired:
            if not has_begun:
                raise
        is_first = True
        async with aclosing(self._pages(query, paged=False, versioned=versioned)) as pages:
            async for page in pages:
                yield Page(page.items, page.version, starts_over=is_first)
                is_first = False

    async def _pages(self, query: Query, *, paged: bool, versioned: bool) -> AsyncGenerator[Page, None]:
        accept = _METADATA_LIST if query.metadata_only else _JSON
        guard, budget = ListGuard(), self._session.budget

        def begin(token: str) -> PageReader:
            limit = self._page_sizes.get(query.resource, PAGE_SIZE)
            path = query.path({"limit": str(limit) if paged else "", "continue": token})
            opening = partial(self._download, path, accept, query.resource, PAGE_TIMEOUT)
            return PageReader(opening, budget, self.access.server)

        with self._reading(query.path({})):
            has_begun = await budget.admit(self.access.server)
            readers = deque([begin("")])
            readers[0].beginning.add_done_callback(lambda _: has_begun())
            try:
                while readers:
                    async with aclosing(readers[0].read(guard)) as parts:
                        async for items, rest in parts:
                            self._fit_page_size(query.resource, guard)
                            version = "" if rest is None else self._version_of(rest, versioned)
                            if rest and (token := token_of(rest)):
                                guard.turn_page(token)
                                readers.append(begin(token))
                                await asyncio.sleep(0)  # send the request before the consumer takes the loop
                            items[:] = [_typed(item, query) for item in items]
                            yield Page(items, version)
                    readers.popleft().close()
            finally:
                for reader in readers:
                    reader.close()

    def _fit_page_size(self, resource: ApiResource, guard: ListGuard) -> None:
        """Ask for fewer objects if they are large, since a server allows a page only a minute to be read."""
        fitting = _PAGE_BYTES * guard.page_count // guard.page_size
        if guard.page_size > BATCH_BYTES and fitting < PAGE_SIZE:
            self._page_sizes[resource] = max(fitting, FEWEST_PER_PAGE)
        else:
            self._page_sizes.pop(resource, None)

    async def watch(
        self, query: Query, version: str, *, stretch: float = 1, pause: Callable[[int], float] | None = None
    ) -> AsyncGenerator[list[Event], None]:
        """An empty batch once the server accepts, then the changes after `version` until it closes.

        `stretch` multiplies the watch's timeout. `pause` is told how many events were passed on, and returns
        the seconds for which to let more gather. It is not asked while more are already waiting.
        Raises Expired if `version` has left the server's history, and Unreachable if the server falls silent.
        """
        longest = max(1, int(self._watch_timeout * stretch))
        seconds = random.randint(math.ceil(longest * SHORTEST_WATCH), longest)
        grace = min(5.0, 1 + seconds / 10)
        parameters = {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": str(seconds)}
        path = query.path(parameters | {"resourceVersion": version})
        accept = _METADATA if query.metadata_only else _JSON
        budget, buffer = self._session.budget, LineBuffer()
        with self._reading(query.path({})), closing(buffer):
            response = await self._open(
                path, accept, query.resource, PAGE_TIMEOUT, (seconds + grace) / stretch
            )
            with Download(response, self.access.server, grace) as download:
                deadline = time.monotonic() + seconds + grace
                yield []
                while True:
                    # A consumer that is behind reads past the deadline, for as long as there is more to read.
                    download.timeout = max(deadline - time.monotonic(), grace)
                    chunk = await _next_chunk(download, len(buffer))
                    if not chunk or (len(buffer) <= SMALL and budget.crowds_out(download)):
                        return  # Resuming loses nothing.
                    lines, is_behind = buffer.feed(chunk), len(chunk) >= 2 * READ_BUFFER
                    del chunk  # Thousands of idle watches must not each keep their last.
                    count = len(lines)
                    for batch in batches(lines):
                        async with budget.turn_to_parse(b"".join(batch), is_list=False):
                            events, error = self._events(batch, query)
                            batch.clear()
                            if events:
                                yield events
                        if error:
                            raise error
                    if count and pause and not is_behind and (rest := pause(count)):
                        await asyncio.sleep(rest)

    def _events(self, lines: list[bytes], query: Query) -> tuple[list[Event], WireloomError | None]:
        """The events up to the first failure, and that failure."""
        events: list[Event] = []
        for line in lines:
            match failures.parse(line):
                case {"type": "ERROR", "object": dict(status)}:
                    return events, self._refusal(status, query.resource)
                case {"type": str(change), "object": {"metadata": dict()} as obj} if change in _EVENT_TYPES:
                    events.append(Event(change, _typed(cast(Object, obj), query)))
                case _:
                    return events, Unreachable(f"{self.access.server} sent a line that is not a watch event")
        return events, None

    @contextmanager
    def _reading(self, subject: str) -> Iterator[None]:
        with self._cooldowns.guarding(subject), self._session.network_faults():
            yield

    async def _fetch_json(self, path: str, accept: str, kind: Kind | ApiResource | None) -> Object:
        with self._reading(path), await self._download(path, accept, kind, PROBE_TIMEOUT) as download:
            return failures.decode(await download.read_all("a reply", LARGEST_OBJECT), self.access.server)

    async def _download(
        self, path: str, accept: str, kind: Kind | ApiResource | None, timeout: float
    ) -> Download:
        deadline = time.monotonic() + timeout
        response = await self._open(path, accept, kind, timeout, per_try=timeout)
        return Download(response, self.access.server, deadline - time.monotonic())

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

    def _version_of(self, page: Object, required: bool = True) -> str:
        match page:
            case {"metadata": {"resourceVersion": str(version)}}:
                return version
            case {"items": _} if not required:
                return ""
        # Taking this for an empty list would present every object as deleted.
        raise Unreachable(f"{self.access.server} answered a list with something that has no version")


async def _next_chunk(download: Download, held: int) -> bytes:
    try:
        return await download.read(held)
    except (aiohttp.ClientPayloadError, BrokenReply):
        return b""  # closed without a last chunk, as proxies do


def _typed(obj: Object, query: Query) -> Object:
    if query.metadata_only:  # a server that cannot send metadata alone sends everything
        obj = {"metadata": obj["metadata"]}
    return query.resource.typed(obj)
