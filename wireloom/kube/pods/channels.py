"""A websocket to a Pod. The first byte of each message names a channel, such as standard output."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager, suppress

import aiohttp

from ...model.errors import ApiError, Unreachable
from ..client import KubeClient
from ..discovery import stray_404
from ..failures import refusal
from ..http.session import Refused, Session
from .pod import Pod

CHUNK = 1 << 15
_PING_INTERVAL = 15.0  # load balancers close connections that seem idle


class Channels:
    def __init__(self, websocket: aiohttp.ClientWebSocketResponse) -> None:
        self._websocket = websocket
        self.ended_cleanly = False

    async def __aiter__(self) -> AsyncIterator[tuple[int, bytes]]:
        """Each message's channel and data, until the connection ends in any way."""
        with suppress(aiohttp.ClientError, OSError):
            while (message := await self._websocket.receive()).type is aiohttp.WSMsgType.BINARY:
                if message.data:
                    yield message.data[0], message.data[1:]
            self.ended_cleanly = message.type is aiohttp.WSMsgType.CLOSE

    async def send(self, channel: int, data: bytes) -> None:
        """A broken connection is for the reader to report, as it may yet be told why."""
        with suppress(aiohttp.ClientError, OSError):
            await self._websocket.send_bytes(bytes([channel]) + data)
        await asyncio.sleep(0)  # or a fast sender would keep the reader from running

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

    def patience() -> float:
        return min(timeout, deadline - time.monotonic())

    async def check_uid() -> None:
        try:
            await asyncio.to_thread(pod.check_uid, api, patience())
        except Unreachable:
            if time.monotonic() < deadline:
                raise
            raise _too_slow(pod) from None

    await check_uid()
    async with aclosing(Session(api.access, api.authenticator)) as session:
        try:
            async with asyncio.timeout(patience()):
                channels = Channels(await session.websocket(path, protocols, budget=timeout + 1))
        except Refused as refused:
            status = refused.status
            if status["code"] == 404 and (status.get("details") or {}).get("name") != pod.name:
                raise stray_404(pod) from None
            raise refusal(status, str(pod)) from None
        except TimeoutError:
            raise _too_slow(pod) from None
        await check_uid()  # again, so that nothing is sent to a successor or believed of it
        pinging = asyncio.create_task(channels.keep_alive())
        try:
            yield channels
        finally:
            pinging.cancel()


# Neither of these is Unreachable: the fault may be the kubelet's, and one node is not the cluster.


def broken(pod: Pod) -> ApiError:
    return ApiError(f"the connection to {pod} broke", code=502, reason="BadGateway")


def _too_slow(pod: Pod) -> ApiError:
    return ApiError(f"no connection to {pod} was made in time: check its node", code=504, reason="Timeout")
