"""The memory that all lists and watches on one event loop share. A small reply never waits for it."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from weakref import WeakValueDictionary

from ..limits import entries_in, parsed_size

SMALL = 64 << 10
MOST_TEXT = 32 << 20
MOST_PARSED = 48 << 20
_CROWD = 48  # A connection that is made to wait also fills about 1 MB of buffers, which we cannot count.
_TURNS = 3  # Fewer than a watcher has threads for Redis, so that lists leave one free.

_by_loop: WeakValueDictionary[asyncio.AbstractEventLoop, "ReadBudget"] = WeakValueDictionary()


class ReadBudget:
    """Makes readers wait, so that their servers do too, while too much is unparsed or unconsumed.

    Every reader could be waiting with half an object, so one at a time may overdraw to finish its own.
    """

    def __init__(self) -> None:
        self._held: dict[object, int] = {}  # the text of each reader that has more than a small amount
        self._text = 0
        self._waiting: deque[tuple[object, asyncio.Future[None]]] = deque()
        self._overdrawn: object = None
        self._uncrowded = asyncio.Event()
        self._parsed = 0
        self._consumed = asyncio.Event()
        self._next_to_parse = asyncio.Lock()
        # Lists and watches have separate turns, so that a change does not wait behind every list.
        self._turns = {is_list: asyncio.Semaphore(_TURNS) for is_list in (True, False)}

    @staticmethod
    def of_running_loop() -> "ReadBudget":
        return _by_loop.setdefault(asyncio.get_running_loop(), ReadBudget())

    @property
    def is_short(self) -> bool:
        return self._text > MOST_TEXT or len(self._held) > _CROWD

    def crowds_out(self, reader: object) -> bool:
        """Whether so many hold text that this one had better hang up, if it can resume later."""
        return reader in self._held and len(self._held) > 2 * _CROWD

    async def admit(self) -> None:
        """Wait until another large reply may be asked for."""
        while len(self._held) > _CROWD:
            self._uncrowded.clear()
            await self._uncrowded.wait()

    def hold(self, reader: object, size: int) -> None:
        """Note how much unparsed text a reader now has."""
        before, size = self._held.pop(reader, 0), size if size > SMALL else 0
        self._text += size - before
        if size:
            self._held[reader] = size
        if size < before:
            if reader is self._overdrawn:
                self._overdrawn = None
            if len(self._held) <= _CROWD:
                self._uncrowded.set()
            self._wake()

    async def room_for(self, reader: object) -> None:
        """Wait until a reader may add to its text."""
        if self._text > MOST_TEXT and reader in self._held and reader is not self._overdrawn:
            self._waiting.append((reader, room := asyncio.get_running_loop().create_future()))
            self._wake()
            await room

    def _wake(self) -> None:
        while self._waiting and (self._text <= MOST_TEXT or self._overdrawn is None):
            reader, room = self._waiting.popleft()
            if not room.cancelled():
                room.set_result(None)
                if self._text > MOST_TEXT:
                    self._overdrawn = reader

    @asynccontextmanager
    async def turn_to_parse(self, text: bytes, *, is_list: bool) -> AsyncIterator[None]:
        """Hold this until the parsed objects are consumed, as they take far more memory than their text."""
        is_large = len(text) > SMALL
        async with self._turns[is_list] if is_large else nullcontext():
            size = parsed_size(text, entries_in(text)) if is_large else 0
            if size:
                async with self._next_to_parse:
                    while self._parsed and self._parsed + size > MOST_PARSED:
                        self._consumed.clear()
                        await self._consumed.wait()
            self._parsed += size
            try:
                yield
            finally:
                self._parsed -= size
                self._consumed.set()
