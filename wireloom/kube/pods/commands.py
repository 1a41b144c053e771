"""Running a command in a container."""

import asyncio
import subprocess
import time

from ...model.errors import ApiError, WireloomError
from ...model.objects import Object
from ..background import Background
from ..client import KubeClient
from ..failures import parse_object, refusal
from ..http.allowance import Allowance
from ..limits import OverLimit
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
    """Connecting may take `timeout` seconds, and the whole command `limit` seconds."""
    deadline = time.monotonic() + limit
    streams = {"stdin": "true" if stdin else "", "stdout": "true", "stderr": "true"}
    path = pod.path("exec", {"command": command, "container": container, **streams})

    received = {channel: bytearray() for channel in (STDOUT, STDERR, STATUS)}

    async def run() -> subprocess.CompletedProcess[bytes]:
        protocols = [V5] if stdin else [V5, V4]
        async with open_channels(api, pod, path, protocols, timeout=timeout, deadline=deadline) as channels:
            feeding = asyncio.create_task(_feed(channels, stdin))
            try:
                async with asyncio.timeout(deadline - time.monotonic()):
                    status = await _read(channels, received, pod)
            except TimeoutError:
                raise subprocess.TimeoutExpired(command, round(limit, 2), *_output(received)) from None
            finally:
                feeding.cancel()
        return subprocess.CompletedProcess(command, exit_code(status, pod), *_output(received))

    with Background(run()) as running:
        return running.outcome.result()


async def _read(channels: Channels, received: dict[int, bytearray], pod: Pod) -> Object:
    """Gather each channel's data in `received`, and return the Status that ends the command."""
    try:
        with Allowance() as allowance:
            async for channel, data in channels:
                received.get(channel, bytearray()).extend(data)
                if (size := sum(map(len, received.values()))) > LONGEST_OUTPUT:
                    raise OverLimit(f"more than {LONGEST_OUTPUT >> 20} MiB")
                allowance.hold(size)
    except OverLimit as excess:
        received.clear()  # The error's traceback would keep it.
        raise WireloomError(f"a command in {pod} printed {excess}: filter its output there") from None
    if status := parse_object(bytes(received[STATUS])):
        return status
    raise broken(pod)


def _output(received: dict[int, bytearray]) -> tuple[bytes, bytes]:
    return bytes(received[STDOUT]), bytes(received[STDERR])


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
