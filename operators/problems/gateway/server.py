"""The allocator, over HTTP."""

import asyncio
import dataclasses
import hmac
from http import HTTPStatus

import structlog
from aiohttp import HttpVersion11, web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, Field, ValidationError

from ..http_server import failures, healthz
from .allocator import Allocator, PoolEmpty, UnknownName, WorkerNotFound

LARGEST_BODY = 4096
_SECONDS_TO_SEND_A_BODY = 10

log = structlog.get_logger()


class _AcquireRequest(BaseModel, extra="forbid"):
    problem_name: str = Field(alias="problemName")


class Gateway:
    """The routes that acquire, look up and release labs. With no `token`, anyone may call them."""

    def __init__(self, allocator: Allocator, token: str | None) -> None:
        self._allocator = allocator
        self._token = token

    def application(self) -> web.Application:
        app = web.Application(middlewares=[failures, self._guard], client_max_size=LARGEST_BODY)
        app.router.add_get("/healthz", healthz)
        app.router.add_post("/problem", self._acquire, expect_handler=self._invite_body)
        app.router.add_get("/problem/{lab}", self._look_up)
        app.router.add_delete("/problem/{lab}", self._release)
        return app

    async def _acquire(self, request: web.Request) -> web.Response:
        try:
            async with asyncio.timeout(_SECONDS_TO_SEND_A_BODY):
                wanted = _AcquireRequest.model_validate_json(await request.read())
        except (ValidationError, web.RequestPayloadError, ConnectionError):
            raise web.HTTPBadRequest from None
        except TimeoutError:
            raise web.HTTPRequestTimeout from None
        login = await asyncio.to_thread(self._allocator.acquire, wanted.problem_name)
        log.info("handed out", lab=login.name)
        return web.json_response(dataclasses.asdict(login))

    async def _look_up(self, request: web.Request) -> web.Response:
        login = await asyncio.to_thread(self._allocator.look_up, request.match_info["lab"])
        return web.json_response(dataclasses.asdict(login))

    async def _release(self, request: web.Request) -> web.Response:
        await asyncio.to_thread(self._allocator.release, request.match_info["lab"])
        log.info("released", lab=request.match_info["lab"])
        return web.Response()

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if (refusal := self._refusal(request)) is not None:
            return refusal
        try:
            return await handler(request)
        except UnknownName:
            return web.Response(status=HTTPStatus.NOT_FOUND)
        except PoolEmpty:
            return web.Response(status=HTTPStatus.SERVICE_UNAVAILABLE)
        except WorkerNotFound:
            return web.Response(status=HTTPStatus.INTERNAL_SERVER_ERROR, text="worker not found")

    async def _invite_body(self, request: web.Request) -> None:
        """Answer `Expect: 100-continue`. aiohttp would ask even for a body that is about to be refused."""
        if request.version == HttpVersion11 and request.transport and self._refusal(request) is None:
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")

    def _refusal(self, request: web.Request) -> web.Response | None:
        """The error for a request that its headers rule out, before any of the body is waited for."""
        if request.path != "/healthz" and not self._has_token(request):
            return web.Response(status=HTTPStatus.UNAUTHORIZED, headers={"WWW-Authenticate": "Bearer"})
        if (request.content_length or 0) > LARGEST_BODY:
            return web.Response(status=HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        return None

    def _has_token(self, request: web.Request) -> bool:
        if self._token is None:
            return True
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        return scheme.lower() == "bearer" and given.isascii() and hmac.compare_digest(given, self._token)
