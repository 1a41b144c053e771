"""SR Linux's command line, over a socket that is connected to its SSH server."""

import logging
import re
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import paramiko
import webencodings

from wireloom import WireloomError

from ...apis.srlinux import sr_cli
from .session import NoAnswer, Rejected, Session, failure

_PROMPT = re.compile(r"--\{[^\n]*\}--\[[^\n]*\]--\s*\n[A-D]:[^\n]*# ?\s*\Z")
_ESCAPE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|[=>])|\r")
_KEPT = 1 << 20  # bytes of one answer, from each of its ends

logging.getLogger("paramiko").setLevel(logging.CRITICAL)  # it logs a traceback for each error that it raises


class SshSession(Session):
    """Types commands into an interactive SSH shell, and reads each answer up to the next prompt."""

    def __init__(self, channel: paramiko.Channel, timeout: float) -> None:
        self._channel = channel
        self._timeout = timeout
        self._mode = ""

    def load(self, command: str) -> None:
        self.run("enter candidate private")
        try:
            self.run(command)
            self.run("commit save")
        except Rejected:
            with suppress(WireloomError):
                self.run("discard now")
            raise
        if "candidate" in self._mode:
            self.run("discard now")

    def run(self, command: str) -> str:
        self._channel.sendall(f"{command}\n".encode())
        answer = self.read_to_prompt()
        if complaint := sr_cli.complaint(answer):
            raise failure(command, complaint)
        return answer

    def read_to_prompt(self) -> str:
        received, deadline = bytearray(), time.monotonic() + self._timeout
        while not (prompt := _PROMPT.search(_text(received[-4096:]))):
            self._channel.settimeout(max(deadline - time.monotonic(), 0.001))
            if time.monotonic() > deadline or not (more := self._channel.recv(1 << 16)):
                raise EOFError("the session ended before the prompt came")
            received += more
            del received[_KEPT:-_KEPT]
        self._mode = prompt[0].partition("}")[0]
        return _text(received)


def _text(received: bytearray) -> str:
    return _ESCAPE.sub("", webencodings.decode(bytes(received), "utf-8", errors="replace")[0])


def _handshake(transport: paramiko.Transport, host_keys: str | None, timeout: float) -> None:
    known = (host_keys or "").split()
    # A server has a key of each type, and shows the first that we ask for. rsa-sha2-* use the ssh-rsa key.
    options = transport.get_security_options()
    options.key_types = sorted(
        options.key_types, key=lambda one: re.sub("^rsa-.*", "ssh-rsa", one) not in known
    )
    transport.start_client(timeout=timeout)
    if host_keys is not None and transport.get_remote_server_key().get_base64() not in known:
        raise NoAnswer("the host's key is not the node's, so no password was sent")


@contextmanager
def login(
    connection: socket.socket, username: str, password: str, *, host_keys: str | None, timeout: float
) -> Iterator[SshSession]:
    """`host_keys` are as in .pub files, or None if the API server vouches for the connection."""
    try:
        with paramiko.Transport(connection) as transport:
            transport.banner_timeout = transport.handshake_timeout = transport.auth_timeout = timeout
            _handshake(transport, host_keys, timeout)
            transport.auth_password(username, password)  # which falls back on keyboard-interactive
            channel = transport.open_session(timeout=timeout)
            channel.get_pty(width=512)
            channel.invoke_shell()
            session = SshSession(channel, 2 * timeout)
            session.read_to_prompt()
            session.run("environment cli-engine type basic")
            session.run("environment complete-on-space false")
            yield session
            with suppress(OSError, EOFError):
                channel.sendall(b"quit\n")
                channel.settimeout(1)
                channel.recv(1 << 16)  # Wait, or closing the connection could overtake the quit.
    except paramiko.AuthenticationException:
        raise NoAnswer("the login failed: check --srlinux-username and --srlinux-password") from None
    except (paramiko.SSHException, OSError, EOFError) as error:
        raise NoAnswer(f"SSH: {str(error) or 'the node did not answer in time'}") from None
