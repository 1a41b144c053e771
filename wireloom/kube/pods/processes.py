"""A program in a container, whose streams stay open: for a login, or for more output than memory holds."""

import asyncio
import socket
import time
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from typing import Self

import orjson

from ...model.errors import WireloomError
from ..background import Background
from ..client import KubeClient
from ..failures import parse_object
from .channels import CHUNK, Channels, broken, open_channels
from .commands import CLOSE, RESIZE, STATUS, STDERR, STDIN, STDOUT, V5, exit_code
from .pod import Pod


class Process:
    """A program in a container, from `Client.spawn`. Closing it, or leaving its `with` block, hangs up.

    `stdio` is a socket: send the input, `shutdown(SHUT_WR)` to end it, and receive the output. `stderr` is
    another, which stays empty on a terminal. Read both, since the program waits while either is full.
    """

    stdio: socket.socket
    stderr: socket.socket

    def _start(
        self, api: KubeClient, pod: Pod, command: list[str], *, container: str, tty: bool, timeout: float
    ) -> Self:
        self._pod = pod
        (self.stdio, far_stdio), (self.stderr, far_stderr) = socket.socketpair(), socket.socketpair()
        self._far = {STDOUT: far_stdio, STDERR: far_stderr}
        self._opened: Future[tuple[asyncio.AbstractEventLoop, asyncio.Queue[bytes]]] = Future()
        streams = {"stdin": "true", "stdout": "true", "tty" if tty else "stderr": "true"}
        path = pod.path("exec", {"command": command, "container": container, **streams})
        self._relay = Background(self._run(api, path, timeout))
        for far in self._far.values():
            self._relay.outcome.add_done_callback(lambda _, far=far: far.close())  # type: ignore[misc]
        try:
            self._relay.wait_for(self._opened)
        except BaseException:
            self.close()
            raise
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def resize(self, columns: int, rows: int) -> None:
        """Tell a program on a terminal its size. It does not block."""
        loop, sizes = self._opened.result()
        with suppress(RuntimeError):  # it has ended
            loop.call_soon_threadsafe(sizes.put_nowait, orjson.dumps({"Width": columns, "Height": rows}))

    def wait(self, timeout: float | None = None) -> int:
        """Its exit status. Raises ApiError if it could not start or the connection broke, or TimeoutError."""
        try:
            return self._relay.outcome.result(timeout)
        except CancelledError:
            raise WireloomError(f"the program in {self._pod} was hung up on before it ended") from None

    def close(self) -> None:
        self._relay.stop()
        self.stdio.close()
        self.stderr.close()

    async def _run(self, api: KubeClient, path: str, timeout: float) -> int:
        for far in self._far.values():
            far.setblocking(False)
        deadline, sizes = time.monotonic() + 3 * timeout, asyncio.Queue[bytes]()
        async with open_channels(api, self._pod, path, [V5], timeout=timeout, deadline=deadline) as channels:
            self._opened.set_result((asyncio.get_running_loop(), sizes))
            feeds = asyncio.gather(self._send_input(channels), _send_sizes(channels, sizes))
            try:
                return await self._receive(channels)
            finally:
                feeds.cancel()
                await asyncio.gather(feeds, return_exceptions=True)  # they must let go of the socket

    async def _send_input(self, channels: Channels) -> None:
        await channels.relay_from(self._far[STDOUT], STDIN)
        await channels.send(CLOSE, bytes([STDIN]))

    async def _receive(self, channels: Channels) -> int:
        status = b""
        async for channel, data in channels:
            if channel in self._far:
                with suppress(OSError):  # the caller has closed its end
                    await asyncio.get_running_loop().sock_sendall(self._far[channel], data)
            elif channel == STATUS:
                status = (status + data)[:CHUNK]
        if parsed := parse_object(status):
            return exit_code(parsed, self._pod)
        raise broken(self._pod)


async def _send_sizes(channels: Channels, sizes: asyncio.Queue[bytes]) -> None:
    while True:
        await channels.send(RESIZE, await sizes.get())
