"""An SSH server on loopback that plays SR Linux's command line."""

import socket
import threading
from contextlib import suppress

import paramiko

HOST_KEY = paramiko.ECDSAKey.generate()
HOST_KEYS = f"{HOST_KEY.get_name()} {HOST_KEY.get_base64()} root@srl\n"
CHECKPOINT = "/tools system configuration generate-checkpoint name initial"
LISTING = "info from state system configuration checkpoint *"


class Device(paramiko.ServerInterface):
    """`faults` maps the start of a command to a function that is called once, and gives the answer."""

    def __init__(self, address, port):
        self.address = address
        self.heard, self.checkpoints, self.faults = [], [], {}
        self.password, self.interactive_only, self.is_mute = "NokiaSrl1!", False, False
        self.callers, self.passwords = [], []
        self._listener = socket.create_server((address, port))
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for one in (self._listener, *self.callers):
            with suppress(OSError), one:
                one.shutdown(socket.SHUT_RDWR)

    @property
    def loads(self):
        return [line for line in self.heard if line.startswith(("source", "load"))]

    def _accept(self):
        with suppress(OSError):
            while True:
                self.callers.append(self._listener.accept()[0])
                if not self.is_mute:
                    threading.Thread(target=self._serve, args=self.callers[-1:], daemon=True).start()

    def _serve(self, connection):
        with suppress(EOFError, OSError, paramiko.SSHException), paramiko.Transport(connection) as transport:
            transport.add_server_key(HOST_KEY)
            transport.shell_is_open = threading.Event()
            transport.start_server(server=self)
            if (channel := transport.accept(30)) and transport.shell_is_open.wait(30):
                self._converse(channel)

    def _converse(self, channel):
        mode = "running"
        channel.sendall(f"Welcome to the srlinux CLI.\r\n{self._prompt(mode)}")
        for line in map(str.strip, channel.makefile()):
            self.heard.append(line)
            if line == "quit":
                return
            fault = next((start for start in self.faults if line.startswith(start)), None)
            answer = self.faults.pop(fault)() if fault else self._answer(line)
            if line == "enter candidate private":
                mode = "* candidate private private-admin"
            elif line in ("commit save", "discard now") and "rror" not in answer:
                mode = "[FACTORY] + running"
            channel.sendall(f"{line}\r\n{answer}\r\n{self._prompt(mode)}")

    def _answer(self, line):
        if line == CHECKPOINT:
            self.checkpoints.append("initial")
        entries = (f"  checkpoint 0 {{\r\n    name {name}\r\n  }}" for name in self.checkpoints)
        return "\r\n".join(entries) if line == LISTING else ""

    def _prompt(self, mode):
        return f"\x1b[0m--{{ {mode} }}--[  ]--\r\nA:srl# \x1b[?7h"

    def get_allowed_auths(self, username):
        return "keyboard-interactive" if self.interactive_only else "password"

    def check_auth_password(self, username, password):
        self.passwords.append(password)
        is_right = (username, password) == ("admin", self.password) and not self.interactive_only
        return paramiko.AUTH_SUCCESSFUL if is_right else paramiko.AUTH_FAILED

    def check_auth_interactive(self, username, submethods):
        return paramiko.InteractiveQuery("", "", ("Password: ", False))

    def check_auth_interactive_response(self, responses):
        return paramiko.AUTH_SUCCESSFUL if responses == [self.password] else paramiko.AUTH_FAILED

    def check_channel_request(self, kind, chanid):
        return paramiko.OPEN_SUCCEEDED

    def check_channel_pty_request(self, *_):
        return True

    def check_channel_shell_request(self, channel):
        channel.get_transport().shell_is_open.set()
        return True


def hang_up():
    raise EOFError


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
