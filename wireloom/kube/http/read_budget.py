"""The memory that all lists and watches on one event loop share. A small reply never waits for it."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext
from typing import Protocol
from weakref import WeakValueDictionary

from ..limits import most_entries_in, parsed_size

SMALL = 64 << 10
MOST_TEXT = 32 << 20
MOST_PARSED = 48 << 20
_CROWD = 48  # A connection that is made to wait also fills about 1 MB of buffers, which we cannot count.
_EXPECTED_FOR = 4.0  # seconds, after which a silent server no longer keeps others from asking
_FEW_SERVERS = 16
_TURNS = 3  # Fewer than a watcher has threads for Redis, so that lists leave one free.

_by_loop: WeakValueDictionary[asyncio.AbstractEventLoop, "ReadBudget"] = WeakValueDictionary()


class Reader(Protocol):
    server: str


class ReadBudget:
    """Makes readers wait, so that their servers do too, while too much is unparsed or unconsumed.

    Every reader could be waiting with half an object, so one at a time may overdraw to finish its own.
    """

    def __init__(self) -> None:
        self._held: dict[Reader, int] = {}  # the text of each reader that has more than a small amount
        self._by_server: dict[str, int] = {}
        self._text = 0
        self._waiting: deque[tuple[Reader, asyncio.Future[None]]] = deque()
        self._overdrawn: Reader | None = None
        self._released = asyncio.Event()
        self._expected: set[asyncio.TimerHandle] = set()
        self._next_to_ask = asyncio.Lock()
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

    def crowds_out(self, reader: Reader) -> bool:
        """Whether so many hold text that this one had better hang up, if it can resume later."""
        return reader in self._held and len(self._held) > 2 * _CROWD and not self._is_modest(reader.server)

    async def admit(self, server: str) -> Callable[[], None]:
        """Wait until another large reply may be asked for. Call the result once that reply has begun.

        Until then one that had to wait counts towards the crowd, or all that wait would go at once.
        """
        if len(self._held) <= _CROWD or self._is_modest(server):
            return lambda: None
        async with self._next_to_ask:
            while len(self._held) + len(self._expected) > _CROWD:
                self._released.clear()
                await self._released.wait()

        def has_begun() -> None:
            timer.cancel()
            self._expected.discard(timer)
            self._released.set()

        self._expected.add(timer := asyncio.get_running_loop().call_later(_EXPECTED_FOR, has_begun))
        return has_begun

    def hold(self, reader: Reader, size: int) -> None:
        """Note how much unparsed text a reader now has."""
        before, size = self._held.pop(reader, 0), size if size > SMALL else 0
        if size:
            self._held[reader] = size
        self._text += size - before
        if total := self._by_server.pop(reader.server, 0) + size - before:
            self._by_server[reader.server] = total
        if size < before:
            if reader is self._overdrawn:
                self._overdrawn = None
            if not size:
                self._released.set()
            self._wake()

    async def room_for(self, reader: Reader) -> None:
        """Wait until a reader may add to its text."""
        if self._text <= MOST_TEXT or reader not in self._held or reader is self._overdrawn:
            return
        if not self._is_modest(reader.server):
            self._waiting.append((reader, room := asyncio.get_running_loop().create_future()))
            self._wake()
            await room

    def _is_modest(self, server: str) -> bool:
        """Whether a server holds little, and few others hold any. It need not wait for their floods."""
        return (
            len(self._by_server) <= _FEW_SERVERS
            and self._by_server.get(server, 0) <= MOST_TEXT // _FEW_SERVERS
        )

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
            size = parsed_size(text, most_entries_in(text)) if is_large else 0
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
