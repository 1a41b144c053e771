"""Running the Lua in `lua/`. A run makes several calls, so they take the shortest way through redis-py."""

import hashlib
import os
import re
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib import resources
from typing import Any

import redis

_USES = re.compile(r"^-- uses: (.+)$", re.MULTILINE)
_TRUSTED_IDLE = 0.1  # after longer, the pool checks that the server has not closed a connection


class Scripts:
    """Thread-safe, and safe to carry across a fork."""

    def __init__(self, pool: Any) -> None:
        self._pool = pool
        self._recent: deque[tuple[int, float, Any]] = deque()

    def run(self, name: str, arguments: Sequence[bytes | str]) -> Any:
        connection = self._connection()
        try:
            return run_on(connection, name, arguments)
        finally:  # one that has failed has disconnected, and connects again when next used
            self._recent.append((os.getpid(), time.monotonic(), connection))

    def _connection(self) -> Any:
        with suppress(IndexError):
            while True:
                pid, last_used, connection = self._recent.pop()
                if pid == os.getpid():
                    if time.monotonic() - last_used < _TRUSTED_IDLE:
                        return connection
                    self._pool.release(connection)
        return self._pool.get_connection()


def run_on(connection: Any, name: str, arguments: Sequence[bytes | str]) -> Any:
    source, digest = _script(name)
    try:
        connection.send_command("EVALSHA", digest, 0, *arguments, check_health=False)
        return connection.read_response()
    except redis.exceptions.NoScriptError:
        connection.send_command("EVAL", source, 0, *arguments, check_health=False)
        return connection.read_response()


@cache
def _script(name: str) -> tuple[str, str]:
    source = "\n".join(_sources(name))
    return source, hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest()


@cache
def _sources(name: str) -> tuple[str, ...]:
    """A script after the libraries that its `-- uses:` line names, each once."""
    text = resources.files("wireloom.store.lua").joinpath(f"{name}.lua").read_text()
    libraries = [library for line in _USES.findall(text) for library in line.split(", ")]
    return tuple(dict.fromkeys([*(part for library in libraries for part in _sources(f"_{library}")), text]))
