"""One installation's part of one Redis."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import orjson
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from ..model.errors import UsageError, WireloomError
from .scripts import Scripts

FORMAT = 1
CONNECT_TIMEOUT = 3.0
REPLY_TIMEOUT = 10.0
_OLDEST_SERVER = (6, 2)


class StoreUnavailable(WireloomError):
    """Redis gave no answer, or refused the call. A change that was sent may have been made."""


class Fenced(WireloomError):
    """The caller no longer holds the lease that the call needs, so nothing was changed."""


class Connection:
    """Thread-safe, and safe to carry across a fork."""

    def __init__(self, url: str, installation: str, *, broker: str = "") -> None:
        self.url = url
        self.broker_url = broker or url
        self.prefix = f"{installation}:v{FORMAT}:"
        try:
            if urlsplit(url).scheme not in ("redis", "rediss", "unix"):
                raise ValueError
            self._client: Any = redis.Redis.from_url(
                url,
                protocol=2,
                socket_connect_timeout=CONNECT_TIMEOUT,
                socket_timeout=REPLY_TIMEOUT,
                retry=Retry(NoBackoff(), 0),  # not every script is safe to run twice
            )
            self._client.connection_pool.make_connection()  # no socket yet, but it checks the URL's options
        except (ValueError, TypeError):  # whose text can quote the password
            raise UsageError("--redis is not a Redis URL: write redis://:PASSWORD@HOST:PORT/DB") from None
        self._scripts = Scripts(self._client.connection_pool)

    @property
    def address(self) -> str:
        """Where the server is, without its password."""
        options = self._client.connection_pool.connection_kwargs
        return str(options.get("path") or f"{options.get('host', 'localhost')}:{options.get('port', 6379)}")

    def key(self, *parts: str) -> str:
        return self.prefix + ":".join(parts)

    def close(self) -> None:
        self._client.close()

    @contextmanager
    def commands(self) -> Iterator[Any]:
        """The redis-py client, for calls that need no script."""
        try:
            yield self._client
        except redis.RedisError as error:
            raise self._explained(error) from None

    def run(self, script: str, args: dict[str, Any], values: Sequence[bytes | str] = ()) -> Any:
        """Run `lua/<script>.lua`. It gets `args` decoded and `values` untouched, as `_base.lua` describes."""
        given = {name: value for name, value in args.items() if value is not None}  # null is true in Lua
        try:
            return self._scripts.run(script, [self.prefix, orjson.dumps(given), *values])
        except redis.RedisError as error:
            raise self._explained(error) from None

    def _explained(self, error: redis.RedisError) -> WireloomError:
        cause, server = str(error).rstrip("."), f"Redis at {self.address}"
        if isinstance(error, redis.AuthenticationError):
            return StoreUnavailable(f"{server} refused the credentials: correct the password in --redis")
        if isinstance(error, redis.ConnectionError | redis.TimeoutError):
            return StoreUnavailable(f"cannot reach {server} ({cause}): start it, or correct --redis")
        if cause.startswith("FENCED"):
            return Fenced("the lease has passed to another process")
        return StoreUnavailable(f"{server} refused a call: {cause}")

    def check(self) -> None:
        """Refuse a server that cannot keep our guarantees, as far as it lets us ask."""
        info: dict[str, Any] = {}
        with self.commands() as client:
            client.ping()
            with suppress(redis.ResponseError):
                info = client.info()
        problem = None
        version = str(info.get("redis_version", ""))
        if version and tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_SERVER:
            problem = f"is version {version}: use 6.2 or later"
        elif info.get("cluster_enabled"):
            problem = "is in cluster mode, which Celery cannot use: give a standalone server"
        elif (policy := info.get("maxmemory_policy", "noeviction")) != "noeviction":
            problem = f"may evict keys ({policy}), and so lose work: set maxmemory-policy to noeviction"
        if problem:
            raise WireloomError(f"Redis at {self.address} {problem}")
