"""SR Linux's command line, over a socket that is connected to its SSH server."""

import logging
import re
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import paramiko

from wireloom import WireloomError

_PROMPT = re.compile(r"--\{[^\n]*\}--\[[^\n]*\]--\s*\n[A-D]:[^\n]*# ?\s*\Z")
_ESCAPE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|[=>])|\r")
_COMPLAINT = re.compile(r"^.*[Ee]rror:.*$", re.MULTILINE)
_CHECKPOINT = re.compile(r'^\s*name\s+"?initial"?\s*$', re.MULTILINE)
_KEPT = 1 << 20  # bytes of one answer, from each of its ends

logging.getLogger("paramiko").setLevel(logging.CRITICAL)  # it logs a traceback for each error that it raises


class NoAnswer(WireloomError):
    """The node could not be reached or logged in to, or fell silent."""


class Rejected(WireloomError):
    """The node answered with an error."""


class Shell:
    def __init__(self, channel: paramiko.Channel, timeout: float) -> None:
        self._channel = channel
        self._timeout = timeout
        self._mode = ""

    def load(self, command: str) -> None:
        """Nothing is saved unless all of it is accepted."""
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

    def ensure_checkpoint(self) -> None:
        """KNE resets a node to it."""
        listing = "info from state system configuration checkpoint *"
        if not _CHECKPOINT.search(self.run(listing)):
            self.run("/tools system configuration generate-checkpoint name initial")

    def run(self, command: str) -> str:
        self._channel.sendall(f"{command}\n".encode())
        answer = self.read_to_prompt()
        if complaint := _COMPLAINT.search(answer):
            raise Rejected(f"`{command}` was answered with: {complaint[0].strip()[:500]}")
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
    return _ESCAPE.sub("", received.decode(errors="replace"))


@contextmanager
def login(connection: socket.socket, username: str, password: str, *, timeout: float) -> Iterator[Shell]:
    """The host's key is not checked: each container makes a new one, and publishes it nowhere."""
    try:
        with paramiko.Transport(connection) as transport:
            transport.banner_timeout = transport.handshake_timeout = transport.auth_timeout = timeout
            transport.start_client(timeout=timeout)
            transport.auth_password(username, password)  # which falls back on keyboard-interactive
            channel = transport.open_session(timeout=timeout)
            channel.get_pty(width=512)
            channel.invoke_shell()
            shell = Shell(channel, 2 * timeout)
            shell.read_to_prompt()
            shell.run("environment cli-engine type basic")
            shell.run("environment complete-on-space false")
            yield shell
            with suppress(OSError, EOFError):
                channel.sendall(b"quit\n")
                channel.settimeout(1)
                channel.recv(1 << 16)  # or closing could overtake it
    except paramiko.AuthenticationException:
        raise NoAnswer("the login failed: check --srlinux-username and --srlinux-password") from None
    except (paramiko.SSHException, OSError, EOFError) as error:
        raise NoAnswer(f"SSH: {str(error) or 'the node did not answer in time'}") from None
