"""Running a command in a container."""

import asyncio
import subprocess
import time

from ...model.errors import ApiError, WireloomError
from ...model.objects import Object
from ..background import Background
from ..client import KubeClient
from ..failures import parse_object, refusal
from .channels import CHUNK, Channels, broken, open_channels
from .pod import Pod

LONGEST_OUTPUT = 16 << 20

STDIN, STDOUT, STDERR, STATUS, RESIZE, CLOSE = 0, 1, 2, 3, 4, 255
V5, V4 = "v5.channel.k8s.io", "v4.channel.k8s.io"  # only the first can say that the input has ended


def run_command(
    api: KubeClient,
    pod: Pod,
    command: list[str],
    *,
    container: str,
    stdin: bytes,
    timeout: float,
    limit: float,
) -> subprocess.CompletedProcess[bytes]:
    """Connecting may take `timeout` seconds, and the whole `limit`."""
    deadline = time.monotonic() + limit
    streams = {"stdin": "true" if stdin else "", "stdout": "true", "stderr": "true"}
    path = pod.path("exec", {"command": command, "container": container, **streams})

    async def run() -> subprocess.CompletedProcess[bytes]:
        output = _Output(pod)
        protocols = [V5] if stdin else [V5, V4]
        async with open_channels(api, pod, path, protocols, timeout=timeout, deadline=deadline) as channels:
            feeding = asyncio.create_task(_feed(channels, stdin))
            try:
                async with asyncio.timeout(deadline - time.monotonic()):
                    status = await output.read(channels)
            except TimeoutError:
                raise subprocess.TimeoutExpired(command, round(limit, 2), *output.so_far()) from None
            finally:
                feeding.cancel()
        return subprocess.CompletedProcess(command, exit_code(status, pod), *output.so_far())

    with Background(run()) as running:
        return running.outcome.result()


class _Output:
    def __init__(self, pod: Pod) -> None:
        self._pod = pod
        self._received = {channel: bytearray() for channel in (STDOUT, STDERR, STATUS)}

    async def read(self, channels: Channels) -> Object:
        """Gather it all, and return the Status that ends it."""
        async for channel, data in channels:
            self._received.get(channel, bytearray()).extend(data)
            if sum(map(len, self._received.values())) > LONGEST_OUTPUT:
                raise WireloomError(
                    f"a command in {self._pod} printed more than {LONGEST_OUTPUT >> 20} MiB: "
                    "filter its output there"
                )
        if status := parse_object(bytes(self._received[STATUS])):
            return status
        raise broken(self._pod)

    def so_far(self) -> tuple[bytes, bytes]:
        return bytes(self._received[STDOUT]), bytes(self._received[STDERR])


async def _feed(channels: Channels, stdin: bytes) -> None:
    for start in range(0, len(stdin), CHUNK):
        await channels.send(STDIN, stdin[start : start + CHUNK])
    if stdin:
        await channels.send(CLOSE, bytes([STDIN]))


def exit_code(status: Object, pod: Pod) -> int:
    match status:
        case {"status": "Success"}:
            return 0
        case {"details": {"causes": [{"reason": "ExitCode", "message": str(code)}]}} if code.isdecimal():
            return int(code)
    raise refusal(status, f"a command in {pod}", meaning=ApiError)
