"""A private Redis."""

import os
import secrets
import socket
from collections.abc import Sequence

from ..ports import LOOPBACK
from .server import Server


class RedisServer(Server):
    """Redis with a random password. It never evicts, and saves nothing: a restart empties it."""

    program = "redis-server"

    def __init__(self, extra_args: Sequence[str] = ()) -> None:
        super().__init__("Redis", extra_args)
        self.password = secrets.token_hex(24)

    @property
    def url(self) -> str:
        """The address, with the password in it."""
        return f"redis://:{self.password}@{LOOPBACK}:{self.port}/0"

    def _prepare(self) -> list[str]:
        # A file, because every user of the machine can read a command line.
        config = self.folder / "redis.conf"
        config.write_text(
            f"bind {LOOPBACK}\n"
            f"port {self.port}\n"
            f"requirepass {self.password}\n"
            "maxmemory-policy noeviction\n"
            'save ""\n'
            "appendonly no\n"
        )
        return [str(config)]

    def _environment(self) -> dict[str, str]:
        # Redis refuses to start in a locale that is not installed.
        return {**os.environ, "LC_ALL": "C"}

    def _is_ready(self) -> bool:
        with socket.create_connection((LOOPBACK, self.port), timeout=2) as connection:
            connection.sendall(f"AUTH {self.password}\r\nPING\r\n".encode())
            with connection.makefile("rb") as replies:
                return replies.readline() == b"+OK\r\n" and replies.readline() == b"+PONG\r\n"
