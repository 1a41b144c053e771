"""A connection to a port in a Pod, as one end of a socket pair."""

import asyncio
import socket
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, InvalidStateError, wait
from contextlib import contextmanager, suppress

from ...model.errors import ApiError, WireloomError
from ..background import Background
from ..client import KubeClient
from .channels import Channels, broken, open_channels
from .pod import Pod

_DATA, _ERROR = 0, 1
_PROTOCOL = "v4.channel.k8s.io"
_LINGER = 5.0  # seconds for the last bytes written to reach the Pod
_LONGEST_ERROR = 2000


class Tunnel:
    """A forwarded port. It connects at once, within `timeout`, and is cut at `deadline`. Enter `use` next."""

    def __init__(self, api: KubeClient, pod: Pod, port: int, *, timeout: float, deadline: float) -> None:
        self._pod = pod
        self._port = port
        self._near, self._far = socket.socketpair()
        self._far.setblocking(False)
        self._opened: Future[None] = Future()
        self._leaving: Future[None] = Future()
        self._relay = Background(self._run(api, timeout, deadline))
        # The stream ends only once the outcome is set, so that whoever sees the end can also see why.
        self._relay.outcome.add_done_callback(lambda _: self._far.close())
        try:
            self._relay.wait_for(self._opened)
        except BaseException:
            self._close()
            raise

    @contextmanager
    def use(self) -> Iterator[socket.socket]:
        """A socket can only say that its stream has ended, so the reason is raised on leaving."""
        try:
            yield self._near
            self._flush()
        except Exception as error:
            if failure := self._failure():
                raise failure from error
            raise
        else:
            if failure := self._failure():
                raise failure
        finally:
            self._close()

    def _failure(self) -> BaseException | None:
        return self._relay.outcome.exception() if self._relay.outcome.done() else None

    def _flush(self) -> None:
        with suppress(OSError):  # the caller has closed it
            self._near.shutdown(socket.SHUT_RDWR)
        with suppress(InvalidStateError):  # the relay has ended
            self._leaving.set_result(None)
        wait([self._relay.outcome], _LINGER)

    def _close(self) -> None:
        self._relay.stop()
        self._near.close()

    async def _run(self, api: KubeClient, timeout: float, deadline: float) -> None:
        path = self._pod.path("portforward", {"ports": str(self._port)})
        async with open_channels(
            api, self._pod, path, [_PROTOCOL], timeout=timeout, deadline=deadline
        ) as channels:
            self._opened.set_result(None)
            pumps = asyncio.create_task(self._send(channels)), asyncio.create_task(self._receive(channels))
            try:
                async with asyncio.timeout(min(deadline - time.monotonic(), 1e9)):
                    try:
                        ended, _ = await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
                    finally:
                        await _cancel(pumps)
                    for pump in ended:
                        pump.result()
                    await channels.close()
            except TimeoutError:
                raise WireloomError(f"the connection to {self._pod} was cut, as its time was up") from None

    async def _send(self, channels: Channels) -> None:
        await channels.relay_from(self._far, _DATA)
        await asyncio.wrap_future(self._leaving)  # a caller that has only stopped writing may still read

    async def _receive(self, channels: Channels) -> None:
        begun: set[int] = set()
        async for channel, data in channels:
            if channel not in begun:  # each opens with the port's number
                begun.add(channel)
                data = data[2:]
            if channel == _DATA:
                with suppress(OSError):  # the caller has closed its end
                    await asyncio.get_running_loop().sock_sendall(self._far, data)
            elif channel == _ERROR and data:
                raise self._refusal(data[:_LONGEST_ERROR].decode(errors="replace"))
        if not channels.ended_cleanly:
            raise broken(self._pod)

    def _refusal(self, message: str) -> ApiError:
        where = f"port {self._port} of {self._pod}"
        if "connection refused" in message.lower():
            return ApiError(f"nothing is listening on {where}", code=502, reason="ConnectionRefused")
        return ApiError(f"{where}: {message}", code=502, reason="BadGateway")


async def _cancel(tasks: Sequence[asyncio.Task[None]]) -> None:
    """Cancel the tasks and wait for them, since they must let go of the socket before it is closed."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
