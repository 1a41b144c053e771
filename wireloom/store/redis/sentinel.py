"""Sockets to a Redis primary, which let go of a server that has stopped being it."""

import re
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import redis

SENTINEL_TIMEOUT = 1.0
_ANSWER_LIFETIME = 1.0  # how long the sentinels' answer is trusted
_SILENCE_LIFETIME = 10.0  # Silent sentinels are asked less often, since that delays the caller.
_DEMOTED = re.compile(r"read only replica|^UNBLOCKED|MASTER is down")


class Sentinels:
    """Knows where a service's primary is. redis-py's own never leaves a primary that still answers."""

    def __init__(self, addresses: Sequence[tuple[str, int]], service: str, options: dict[str, Any]) -> None:
        self._service = service
        self._clients = [
            (f"{host}:{port}", redis.Redis.from_pool(redis.ConnectionPool(host=host, port=port, **options)))
            for host, port in addresses
        ]
        self._primary = ("", 0)
        self._next_question = 0.0

    def ask(self) -> tuple[str, int]:
        problems = []
        for name, client in self._clients:
            try:
                found = client.execute_command("SENTINEL", "GET-MASTER-ADDR-BY-NAME", self._service)  # type: ignore[no-untyped-call]
            except redis.AuthenticationError:
                problems.append(f"{name} refused the credentials: correct sentinel_password")
            except redis.RedisError as error:
                problems.append(f"{name}: {str(error).rstrip('.')}")
            else:
                if found:
                    self._clients = sorted(self._clients, key=lambda one: one[0] != name)
                    self._primary = (found[0].decode(), int(found[1]))
                    self._next_question = time.monotonic() + _ANSWER_LIFETIME
                    return self._primary
                problems.append(f"{name} does not monitor it")
        self._next_question = time.monotonic() + _SILENCE_LIFETIME
        raise redis.ConnectionError(f"no sentinel names its primary: {'; '.join(problems)}")

    def latest(self) -> tuple[str, int]:
        if time.monotonic() >= self._next_question:
            with suppress(redis.ConnectionError):  # a primary works on without its sentinels
                self.ask()
        return self._primary


class Link:
    """Mixed into one of redis-py's connection classes, to drop a socket whose server has been demoted."""

    def read_response(self: Any, *args: Any, **options: Any) -> Any:
        try:
            return super().read_response(*args, **options)  # type: ignore[misc]
        except redis.ResponseError as error:
            if not _DEMOTED.search(str(error)):
                raise
            self.disconnect()  # The host name or the sentinels may now lead to the new primary.
            raise redis.ConnectionError("it is a read-only replica") from None


class SentinelLink(Link):
    def __init__(self, *, sentinels: Sentinels, **options: Any) -> None:
        self._sentinels = sentinels
        super().__init__(**options)

    def _connect(self: Any) -> Any:
        self.host, self.port = self._sentinels.ask()
        return super()._connect()  # type: ignore[misc]

    def send_packed_command(self: Any, *args: Any, **options: Any) -> None:
        # A replaced primary goes on taking writes until a sentinel gets round to telling it.
        if self._sock and self._sentinels.latest() != (self.host, self.port):
            self.disconnect()
            raise redis.ConnectionError("the sentinels have chosen another primary")
        super().send_packed_command(*args, **options)  # type: ignore[misc]
