"""Reading one reply's body on asyncio, a piece at a time."""

import asyncio
import time
from typing import Self

import aiohttp

from ..limits import OverLimit, in_units, too_long
from .inflater import BrokenReply, Inflater
from .read_budget import MOST_TEXT, SMALL, ReadBudget

PATIENCE = 10.0  # seconds for which a server may dawdle over one large object, while others need the memory
_MOST_PADDING = 1 << 20


class Download:
    """A body, inflated and within the event loop's budget. Leaving a `with` block closes it.

    `timeout` is for all reads together. It counts only the time spent waiting for the server.
    """

    def __init__(self, response: aiohttp.ClientResponse, server: str, timeout: float) -> None:
        self.server = server
        self.timeout = timeout
        self._response = response
        self._budget = ReadBudget.of_running_loop()
        self._inflater = Inflater(response.headers.get("Content-Encoding", ""))
        self._held = 0
        self._waited = 0.0  # while memory was short, since the caller last passed some text on

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._budget.hold(self, 0)
        self._response.release()  # This keeps the connection only if the body was read to its end.

    async def read(self, held: int) -> bytes:
        """The next piece, or nothing at the end. `held` is how much of the earlier ones the caller has."""
        if held < self._held:
            self._waited = 0
        self._budget.hold(self, held)
        await self._budget.room_for(self)
        if piece := self._inflater.take():
            await asyncio.sleep(0)  # Much can be inflated without waiting for the network.
        padding = 0
        while not piece and (data := await self._receive(is_large=held > SMALL)):
            if padding > _MOST_PADDING:
                raise too_long("empty gzip data", _MOST_PADDING)
            self._inflater.feed(data)
            piece, padding = self._inflater.take(), padding + len(data)
        if not piece and self._inflater.is_cut_short:
            raise BrokenReply
        self._held = held + len(piece)
        self._budget.hold(self, self._held)
        return piece

    async def read_all(self, what: str, limit: int) -> bytes:
        pieces: list[bytes] = []
        size = 0
        try:
            while piece := await self.read(size):
                if (size := size + len(piece)) > limit:
                    raise too_long(what, limit)
                pieces.append(piece)
            return b"".join(pieces)
        finally:
            pieces.clear()  # An error's traceback would keep them.

    async def _receive(self, *, is_large: bool) -> bytes:
        while True:
            began = time.monotonic()
            if self._waited > PATIENCE:
                raise OverLimit(
                    f"part of an object and not the rest within {PATIENCE:g} s, which is the limit "
                    f"while replies compete for their {in_units(MOST_TEXT)}"
                )
            try:
                async with asyncio.timeout(min(self.timeout, PATIENCE / 4) if is_large else self.timeout):
                    return await self._response.content.readany()
            except TimeoutError:
                if not is_large or time.monotonic() - began >= self.timeout:
                    raise
            finally:
                self.timeout -= (waited := time.monotonic() - began)
                self._waited += waited if is_large and self._budget.is_short else 0
