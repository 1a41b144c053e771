"""Reading the pages of one list on asyncio, and passing them on in batches of bounded size."""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable

from ...model.objects import Object
from .. import failures
from ..http.download import Download
from ..http.read_budget import SMALL, ReadBudget
from ..limits import MOST_ENTRIES
from .guard import ListGuard
from .splitter import BATCH_BYTES, BATCH_SIZE, ListSplitter, as_list, batches, parse_items, take_items

_WHOLE_PAGE = 4 << 20  # A page up to this size is parsed in one step, which is faster than cutting it up.
_LONGEST_STEP = 0.01  # seconds for which cutting may keep the event loop


class PageReader:
    """One page, whose beginning is fetched in the background from the moment that it is made."""

    def __init__(self, opening: Callable[[], Awaitable[Download]], budget: ReadBudget, server: str) -> None:
        self._budget = budget
        self._server = server
        self._splitter = ListSplitter()
        self._download: Download | None = None
        self._has_ended = False
        self.beginning = asyncio.create_task(self._begin(opening))

    def close(self) -> None:
        if not self.beginning.cancel() and not self.beginning.cancelled():
            self.beginning.exception()  # or asyncio logs a failure that nobody was waiting for
        self._splitter.clear()
        if self._download:
            self._download.close()

    async def read(self, guard: ListGuard) -> AsyncGenerator[tuple[list[Object], Object | None], None]:
        """Batches of objects. The last comes with the rest of the page, such as its metadata."""
        download, splitter = await self.beginning, self._splitter
        while not self._has_ended or splitter.has_cut or self._is_dense():
            for batch in batches(await self._cut()):
                text = as_list(batch)
                async with self._budget.turn_to_parse(text, is_list=True):
                    items = parse_items(text, self._server)
                    guard.add(items, len(text))
                    yield items, None
                del text, items
            if self._has_ended:
                break
            await self._fill(download, BATCH_BYTES)
        text = splitter.rest()
        async with self._budget.turn_to_parse(text, is_list=True):
            page = failures.decode(text, self._server)
            items = take_items(page, self._server)
            guard.add(items, len(text))
            download.close()
            while len(items) > BATCH_SIZE:
                first, items = items[:BATCH_SIZE], items[BATCH_SIZE:]
                yield first, None
            yield items, page

    async def _begin(self, opening: Callable[[], Awaitable[Download]]) -> Download:
        self._download = await opening()
        await self._fill(self._download, _WHOLE_PAGE)
        return self._download

    async def _fill(self, download: Download, enough: int) -> None:
        """While memory is short this returns early, so that whole objects are passed on and not held."""
        while piece := await download.read(len(self._splitter)):
            self._splitter.feed(piece)
            if len(self._splitter) > (SMALL if self._budget.is_short else enough):
                return
        self._has_ended = True

    def _is_dense(self) -> bool:
        """Whether the page has too many entries to be parsed in one step."""
        return len(self._splitter) > MOST_ENTRIES and self._splitter.punctuation() > MOST_ENTRIES // 2

    async def _cut(self) -> list[bytes]:
        texts, rested = [], time.monotonic()
        for more in self._splitter.cut():
            texts += more
            if time.monotonic() - rested > _LONGEST_STEP:
                await asyncio.sleep(0)
                rested = time.monotonic()
        return texts
