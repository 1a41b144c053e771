"""What the gateway and the gauges share as HTTP servers: listening, logging and failing."""

import logging

import structlog
from aiohttp import web
from aiohttp.typedefs import Handler

from wireloom import WireloomError

from ..kit.signals import stop_signal

log = structlog.get_logger()


async def healthz(_: web.Request) -> web.Response:
    return web.Response()


@web.middleware
async def failures(request: web.Request, handler: Handler) -> web.StreamResponse:
    """The log gets the reason, and the caller only the status."""
    try:
        return await handler(request)
    except web.HTTPException as refusal:
        allowed = {"Allow": refusal.headers["Allow"]} if "Allow" in refusal.headers else None
        return web.Response(status=refusal.status, headers=allowed)
    except Exception as error:
        is_bug = not isinstance(error, WireloomError)
        log.error("request failed", method=request.method, error=str(error), exc_info=is_bug)
        return web.Response(status=500)


async def serve(app: web.Application, host: str, port: int) -> None:
    """Serves until SIGINT or SIGTERM, and then finishes the requests in flight."""
    stopping = stop_signal()
    # aiohttp's own logs quote requests, and with a malformed one perhaps its token.
    silent = logging.Logger("aiohttp", logging.CRITICAL + 1)
    runner = web.AppRunner(app, access_log=None, logger=silent, auto_decompress=False)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise WireloomError(f"cannot listen on {host} port {port}: {error.strerror}") from None
        log.info("listening", host=host, port=runner.addresses[0][1])
        await stopping.wait()
    finally:
        await runner.cleanup()
