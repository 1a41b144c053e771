"""The HTTPS server that API servers call."""

import asyncio
import logging
import socket
import ssl
import threading
from collections.abc import Awaitable, Callable
from concurrent import futures
from http import HTTPStatus

import structlog
from aiohttp import web

from ..logs import repeats
from .addresses import Caller
from .handling.reviews import Review, Verdict

# A review has two objects of up to 1.5 MiB in etcd, and JSON's escapes can make each six times as long.
LARGEST_BODY = 20 << 20
_BODY_TIMEOUT = 30.0
_IDLE_TIMEOUT = 120.0  # An API server closes its idle connections after 90 s, so it never meets our closing.

# aiohttp logs each malformed request with its first line, which may have a token.
_silent = logging.Logger("wireloom.webhook.http", logging.CRITICAL + 1)
log = structlog.get_logger()


class Server:
    """Serves on a thread of its own. `tls` gives the certificate for each new connection."""

    def __init__(
        self,
        listener: socket.socket,
        tls: Callable[[], ssl.SSLContext],
        identify: Callable[[str], Caller | None],
        review: Callable[[Caller, Review], Awaitable[Verdict]],
    ) -> None:
        self._identify = identify
        self._review = review
        self._is_draining = False
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="server", daemon=True)
        self._thread.start()
        self._runner = asyncio.run_coroutine_threadsafe(self._start(listener, tls), self._loop).result()

    async def _start(self, listener: socket.socket, tls: Callable[[], ssl.SSLContext]) -> web.AppRunner:
        application = web.Application(client_max_size=LARGEST_BODY)
        application.router.add_route("*", "/{path:.*}", self._answer)
        runner = web.AppRunner(
            application,
            access_log=None,
            logger=_silent,
            auto_decompress=False,
            keepalive_timeout=_IDLE_TIMEOUT,
            lingering_time=1,
        )
        await runner.setup()
        greeter = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        greeter.sni_callback = lambda connection, _name, _context: setattr(connection, "context", tls())
        await web.SockSite(runner, listener, ssl_context=greeter, backlog=1024).start()
        return runner

    def probe(self, *, then: Callable[[], None]) -> None:
        self._loop.call_soon_threadsafe(then)

    def drain(self) -> None:
        """Have each caller's next request come on a new connection, which may lead to another replica."""
        self._is_draining = True

    def stop(self, *, within: float) -> None:
        """Requests that have begun get their answers."""
        self.drain()
        futures.wait([asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop)], within)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _answer(self, request: web.Request) -> web.Response:
        if request.method != "POST" or not (caller := self._identify(request.rel_url.raw_path)):
            repeats.log("stranger", logging.WARNING, "a request had no token of ours", address=request.remote)
            return _rejection(HTTPStatus.NOT_FOUND)
        try:
            body = await asyncio.wait_for(request.read(), _BODY_TIMEOUT)
        except web.HTTPRequestEntityTooLarge:
            return _rejection(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        if not (review := Review.parse(body)):
            return _rejection(HTTPStatus.BAD_REQUEST)
        try:
            answer = (await self._review(caller, review)).as_answer_to(review)
        except Exception:
            log.exception("a review broke, and its failure policy applies", cluster=caller.cluster)
            return _rejection(HTTPStatus.INTERNAL_SERVER_ERROR)
        response = web.Response(body=answer, content_type="application/json")
        if self._is_draining:
            response.force_close()
        return response


def _rejection(status: HTTPStatus) -> web.Response:
    response = web.Response(status=status, text=f"{status.phrase}\n")
    response.force_close()
    return response
