"""A websocket to a Pod. The first byte of each message names a channel, such as standard output."""

import asyncio
import socket
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager, suppress

import aiohttp

from ...model.errors import ApiError, Unreachable
from ..client import KubeClient
from ..discovery import stray_404
from ..failures import refusal
from ..http.session import LONGEST_FRAME, Refused, Session
from ..limits import OverLimit, too_long
from .pod import Pod

CHUNK = 1 << 15
_PING_INTERVAL = 15.0  # load balancers close connections that seem idle


class Channels:
    """The numbered byte streams that share one websocket."""

    def __init__(self, websocket: aiohttp.ClientWebSocketResponse, pod: Pod) -> None:
        self._pod = pod
        self._websocket = websocket
        self.ended_cleanly = False

    async def __aiter__(self) -> AsyncIterator[tuple[int, bytes]]:
        """Each message's channel and data, until the connection ends in any way."""
        with suppress(aiohttp.ClientError, OSError):
            while (message := await self._websocket.receive()).type is aiohttp.WSMsgType.BINARY:
                if message.data:
                    yield message.data[0], message.data[1:]
            self.ended_cleanly = message.type is aiohttp.WSMsgType.CLOSE
            if getattr(message.data, "code", None) == aiohttp.WSCloseCode.MESSAGE_TOO_BIG:
                raise _over_limit(self._pod, too_long("a message", LONGEST_FRAME))

    async def send(self, channel: int, data: bytes) -> None:
        """Ignores a broken connection. The reader reports that, as it may yet receive the reason."""
        with suppress(aiohttp.ClientError, OSError):
            await self._websocket.send_bytes(bytes([channel]) + data)
        await asyncio.sleep(0)  # or a fast sender would keep the reader from running

    async def relay_from(self, source: socket.socket, channel: int) -> None:
        """Send what arrives on `source`, until its other end stops writing."""
        with suppress(OSError):
            while data := await asyncio.get_running_loop().sock_recv(source, CHUNK):
                await self.send(channel, data)

    async def close(self) -> None:
        """Returns once the other end agrees, and so has read all that was sent."""
        await self._websocket.close()

    async def keep_alive(self) -> None:
        """No answer is expected: a server gives none while the Pod is not reading its input."""
        with suppress(aiohttp.ClientError, OSError):
            while True:
                await asyncio.sleep(_PING_INTERVAL)
                await self._websocket.ping()


@asynccontextmanager
async def open_channels(
    api: KubeClient, pod: Pod, path: str, protocols: Sequence[str], *, timeout: float, deadline: float
) -> AsyncIterator[Channels]:
    """Each step may take `timeout` seconds, though not past `deadline`."""

    def time_left() -> float:
        return min(timeout, deadline - time.monotonic())

    async def check_uid() -> None:
        try:
            await asyncio.to_thread(pod.check_uid, api, time_left())
        except Unreachable:
            if time.monotonic() < deadline:
                raise
            raise _too_slow(pod) from None

    await check_uid()
    async with aclosing(Session(api.access, api.authenticator)) as session:
        try:
            async with asyncio.timeout(time_left()):
                channels = Channels(await session.websocket(path, protocols, timeout=timeout + 1), pod)
        except Refused as refused:
            status = refused.status
            if status["code"] == 404 and (status.get("details") or {}).get("name") != pod.name:
                raise stray_404(pod) from None
            raise refusal(status, str(pod)) from None
        except OverLimit as excess:
            raise _over_limit(pod, excess) from None
        except TimeoutError:
            raise _too_slow(pod) from None
        await check_uid()  # again, in case the Pod was replaced while we connected
        pinging = asyncio.create_task(channels.keep_alive())
        try:
            yield channels
        finally:
            pinging.cancel()


def broken(pod: Pod) -> ApiError:
    """Not Unreachable, which is about the whole cluster: the fault may be one kubelet's."""
    return ApiError(f"the connection to {pod} broke", code=502, reason="BadGateway")


def _over_limit(pod: Pod, excess: OverLimit) -> ApiError:
    return ApiError(f"the connection to {pod} brought {excess}", code=502, reason="BadGateway")


def _too_slow(pod: Pod) -> ApiError:
    return ApiError(f"no connection to {pod} was made in time: check its node", code=504, reason="Timeout")
