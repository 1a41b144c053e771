"""aiohttp's connections, with the limits on a server that aiohttp lacks."""

import asyncio
from functools import partial
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.http import HttpProcessingError, RawResponseMessage
from aiohttp.http_exceptions import LineTooLong

from ..limits import OverLimit, too_many

MOST_HEADERS = 128
LONGEST_HEADER = 8 << 10
_MOST_INTERIM_REPLIES = 8


class Connector(aiohttp.TCPConnector):
    def __init__(self) -> None:
        super().__init__(limit=0)
        handler: type[ResponseHandler] = _Handler
        self._factory = partial(handler, loop=asyncio.get_running_loop())  # There is no setting for it.


class _Handler(ResponseHandler):
    """aiohttp queues any number of replies that nobody asked for, and leaves a body's reader waiting when
    its parser gives up.
    """

    _interim_replies = 0
    _is_answered = False

    def set_response_params(self, **options: Any) -> None:
        self._interim_replies, self._is_answered = 0, False  # aiohttp calls this before each request.
        super().set_response_params(**options)

    def feed_data(self, data: tuple[RawResponseMessage, aiohttp.StreamReader], size: int = 0) -> None:
        if self._is_answered:
            self._hang_up()
        elif self._interim_replies > _MOST_INTERIM_REPLIES:
            self.set_exception(too_many("a run", _MOST_INTERIM_REPLIES, "interim (1xx) replies"))
            self._hang_up()
        else:
            self._is_answered = data[0].code >= 200 or data[0].code == 101
            self._interim_replies += not self._is_answered
            super().feed_data(data, size)

    def set_exception(self, exc: BaseException, *cause: BaseException) -> None:
        if isinstance(exc, HttpProcessingError):
            excess = _excess_headers(exc, cause)
            if self._payload and not self._payload.is_eof():
                self._payload.set_exception(excess or aiohttp.ClientPayloadError())
            exc = excess or exc
        super().set_exception(exc, *cause)

    def _hang_up(self) -> None:
        if self.transport:
            self.transport.abort()


def _excess_headers(error: HttpProcessingError, cause: tuple[BaseException, ...]) -> OverLimit | None:
    """aiohttp has no type for a count that is too high."""
    if error.message.startswith("Too many ") or any(isinstance(one, LineTooLong) for one in cause):
        return too_many("headers or trailers", MOST_HEADERS, f"lines, or {LONGEST_HEADER >> 10} KiB in one")
    return None
