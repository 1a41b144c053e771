"""Joining a user's SSH session to a node."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import TypeAlias

import asyncssh

from wireloom import WireloomError

from ...apis.srlinux import sr_cli
from ..client.nodes import Target
from .logins import AccessMethod, ByExec, BySrCli, BySsh

Session: TypeAlias = asyncssh.SSHServerProcess[bytes]

_CHUNK = 1 << 15
_LOGIN_SECONDS = 30
_ERASE, _INTERRUPT_OR_END = b"\x7f\x08", b"\x03\x04"
# _PIPE joins its standard streams to the port $1. _IN_NETNS runs it in the namespace $1, if there is one.
# dd passes on each read at once. BusyBox's cat does not, which stalls the SSH handshake.
_PIPE = (
    'exec 3<>"/dev/tcp/127.0.0.1/$1" || exit; dd bs=32k <&3 & dd bs=32k <&0 >&3 & wait -n; kill $(jobs -p)'
)
_IN_NETNS = (
    '[ -e "/var/run/netns/$1" ] && enter=(ip netns exec "$1"); exec "${enter[@]}" bash -c "$2" bash "$3"'
)


def say(session: Session, text: str, *, to_stderr: bool = False) -> None:
    stream = session.stderr if to_stderr else session.stdout
    stream.write((text.replace("\n", "\r\n") if session.term_type else text).encode())


async def choose(session: Session, nodes: Sequence[str]) -> str:
    """Shows a menu, and returns the chosen node. Empty if the user leaves."""
    numbered = {str(number): name for number, name in enumerate(nodes, 1)}
    say(session, "".join(f"{number:>3}  {name}\n" for number, name in numbered.items()))
    while True:
        say(session, "Node: ")
        if (answer := await _line(session)) is None:
            return ""
        if chosen := answer if answer in nodes else numbered.get(answer):
            return chosen


async def join(session: Session, target: Target, method: AccessMethod) -> int:
    """Relays between the session and the node until either ends, and returns the exit status."""
    work = asyncio.create_task(
        _by_ssh(session, target, method) if isinstance(method, BySsh) else _by_exec(session, target, method)
    )
    hung_up = asyncio.create_task(session.channel.wait_closed())
    hung_up.add_done_callback(lambda _: work.cancel())
    try:
        return await work
    except asyncio.CancelledError:
        return 1
    finally:
        hung_up.cancel()


def _program(method: ByExec | BySrCli, line: str | None) -> list[str]:
    if isinstance(method, BySrCli):
        # After `--`, a command from the ssh line cannot be taken for one of sr_cli's options.
        return sr_cli.command(*(["--", line] if line else []), terminal=True)
    if method.command and line is not None:  # A command would bypass the label's choice of program.
        raise WireloomError("this node takes no command: log in without one")
    return method.command or (["sh"] if line is None else ["sh", "-c", line])


async def _by_exec(session: Session, target: Target, method: ByExec | BySrCli) -> int:
    command = _program(method, session.command)
    loop, tty = asyncio.get_running_loop(), bool(session.term_type)
    process = await asyncio.to_thread(
        target.cluster.spawn, target.pod, command, container=target.container, tty=tty
    )

    async def send(data: bytes) -> None:
        if data:
            await loop.sock_sendall(process.stdio, data)
        else:
            process.stdio.shutdown(socket.SHUT_WR)

    try:
        process.stdio.setblocking(False)
        process.stderr.setblocking(False)
        if tty:
            process.resize(*session.term_size[:2])
        outputs = [partial(loop.sock_recv, one, _CHUNK) for one in (process.stdio, process.stderr)]
        await _relay(session, send, process.resize, outputs)
        return await asyncio.to_thread(process.wait)
    finally:
        await asyncio.to_thread(process.close)


async def _connect(stack: AsyncExitStack, target: Target, method: BySsh) -> socket.socket:
    """A socket to the node's SSH server. A port-forward reaches only the Pod's own network namespace."""
    if method.netns:
        command = ["bash", "-c", _IN_NETNS, "bash", method.netns, _PIPE, str(method.port)]
        pipe = await asyncio.to_thread(target.cluster.spawn, target.pod, command, container=target.container)
        stack.push_async_callback(asyncio.to_thread, pipe.close)
        return pipe.stdio
    forward = target.cluster.port_forward(target.pod, method.port)
    forwarded = await asyncio.to_thread(forward.__enter__)
    stack.push_async_exit(lambda *error: asyncio.to_thread(forward.__exit__, *error))
    return forwarded


async def _by_ssh(session: Session, target: Target, method: BySsh) -> int:
    async with AsyncExitStack() as stack:
        forwarded = await _connect(stack, target, method)
        connection = await stack.enter_async_context(
            asyncssh.connect(
                "node",
                sock=forwarded.dup(),
                username=method.username,
                password=method.password,
                known_hosts=None,  # Its keys are new at each start, and the API server has found the Pod.
                client_keys=None,
                agent_path=None,
                gss_host=None,
                config=None,
                connect_timeout=_LOGIN_SECONDS,
            )
        )
        process: asyncssh.SSHClientProcess[bytes] = await connection.create_process(
            session.command, encoding=None, term_type=session.term_type, term_size=session.term_size
        )

        async def send(data: bytes) -> None:
            if data:
                process.stdin.write(data)
                await process.stdin.drain()
            else:
                process.stdin.write_eof()

        outputs = [partial(one.read, _CHUNK) for one in (process.stdout, process.stderr)]
        await _relay(session, send, process.change_terminal_size, outputs)
        status = (await process.wait()).exit_status
        return 1 if status is None or status < 0 else status


async def _relay(
    session: Session,
    send: Callable[[bytes], Awaitable[None]],
    resize: Callable[[int, int], None],
    outputs: Sequence[Callable[[], Awaitable[bytes]]],
) -> None:
    """Copies both ways until the node's output ends. `send` gets b"" at the end of the user's input."""

    async def inwards() -> None:
        with suppress(OSError, asyncssh.Error):
            while data := await _read(session, _CHUNK, resize):
                await send(data)
            await send(b"")

    async def outwards(receive: Callable[[], Awaitable[bytes]], stream: asyncssh.SSHWriter[bytes]) -> None:
        with suppress(ConnectionResetError):  # the node has ended with input unread
            while data := await receive():
                stream.write(data)
                await stream.drain()

    feeding = asyncio.create_task(inwards())
    try:
        await asyncio.gather(*map(outwards, outputs, (session.stdout, session.stderr)))
    finally:
        feeding.cancel()


async def _read(session: Session, most: int, resize: Callable[[int, int], None] | None = None) -> bytes:
    while True:
        try:
            return await session.stdin.read(most)
        except asyncssh.TerminalSizeChanged as size:
            if resize:
                resize(size.width, size.height)
        except (asyncssh.BreakReceived, asyncssh.SignalReceived):
            pass


async def _line(session: Session) -> str | None:
    """Reads a line. The user's terminal is in raw mode, so this echoes and erases too."""
    typed = b""
    while (key := await _read(session, 1)) and key not in _INTERRUPT_OR_END:
        if key in b"\r\n":
            say(session, "\n")
            return typed.decode(errors="replace").strip()
        echo = b"\b \b" * bool(typed) if key in _ERASE else key
        typed = typed[:-1] if key in _ERASE else (typed + key)[-200:]
        if session.term_type:
            session.stdout.write(echo)
            await session.stdout.drain()
    return None
