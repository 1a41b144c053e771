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

import hiredis
import redis

from ..keys import PATTERNS

_USES = re.compile(r"^-- uses: (.+)$", re.MULTILINE)
_KEY_OR_COMMENT = re.compile(r"\bkeys\.(\w+)(?:\(([^()]*)\))?|--.*")
_FUNCTION = re.compile(r"(^local function .*\n(?:(?: .*)?\n)+end$)", re.MULTILINE)
_WORD = re.compile(r"\w+")
_TRUSTED_IDLE = 0.1  # A connection that was idle for longer goes back to the pool, which checks it.


class Scripts:
    """Runs scripts on sockets that it keeps, to skip the pool's checks. Thread-safe, and safe to fork."""

    def __init__(self, pool: Any) -> None:
        self._pool = pool
        self._recent: deque[tuple[int, float, Any]] = deque()

    def run(self, name: str, arguments: Sequence[bytes | str]) -> Any:
        connection = self._connection()
        try:
            return run_on(connection, name, arguments)
        finally:  # A connection that has failed has disconnected, and connects again when next used.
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
    source, digest = load(name)
    try:
        command = hiredis.pack_command(("EVALSHA", digest, 0, *arguments))  # type: ignore[arg-type]
        connection.send_packed_command([command], check_health=False)
        return connection.read_response()
    except redis.exceptions.NoScriptError:
        connection.send_command("EVAL", source, 0, *arguments, check_health=False)
        return connection.read_response()


@cache
def load(name: str) -> tuple[str, str]:
    """A script's whole source as Redis gets it, and the SHA-1 of that."""
    source = without_unused("\n".join(dict.fromkeys([*_sources("lib/base"), *_sources(name)])))
    return source, hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest()


def without_unused(source: str) -> str:
    """Leave out the functions that nothing after them names, since Lua would make each anew at every call."""
    kept, names = [], set[str]()
    for part in reversed(_FUNCTION.split(source)):
        if not _FUNCTION.fullmatch(part) or _WORD.findall(part)[2] in names:
            kept.append(part)
            names.update(_WORD.findall(part))
    return "".join(reversed(kept))


def expand_keys(source: str, name: str = "a script") -> str:
    """Replace each `keys.NAME` or `keys.NAME(part, ...)` with a concatenation, which costs no look-up."""

    def expand(found: re.Match[str]) -> str:
        if not found[1]:
            return found[0]
        pattern, parts = PATTERNS.get(found[1]), found[2].split(",") if found[2] else []
        if not pattern or pattern.template.count("%s") != len(parts):
            raise LookupError(f"{name} has {found[0]}, which fits no key in store/keys.py")
        text = pattern.template % tuple(f"' .. ({part.strip()}) .. '" for part in parts)
        return f"(prefix .. '{text}')".replace(" .. '')", ")")

    return _KEY_OR_COMMENT.sub(expand, source)


@cache
def _sources(name: str) -> tuple[str, ...]:
    """A file's text, after that of the libraries which its `-- uses:` line names."""
    text = resources.files("wireloom.store.lua").joinpath(f"{name}.lua").read_text()
    text = expand_keys(text, f"{name}.lua")
    libraries = [library for line in _USES.findall(text) for library in line.split(", ")]
    return (*(part for library in libraries for part in _sources(f"lib/{library}")), text)
