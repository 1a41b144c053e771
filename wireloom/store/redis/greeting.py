"""The first call on each socket. A restart or a failover breaks the old ones, so lost writes show here.

A server that tells its replication id needs no more than `lua/redis/greet.lua`. With any other, a broken
socket may mean a failover, or only that it was idle. So each process keeps one socket, the *anchor*, from
ever being idle. If a new socket can read what the anchor has just written, the server is still the same.
"""

import os
import secrets
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from .locations import Location

_PING_INTERVAL = 0.5  # The shortest idle timeout that Redis takes is 1 s.
_TOKEN_LIFETIME = 60  # longer than a greeting can wait for its turn

RunScript = Callable[[Any, str, dict[str, Any]], Any]  # on that socket, by name, with those arguments


class Greeter:
    """Greets the new sockets of one Connection. Thread-safe, and safe to carry across a fork."""

    def __init__(self, location: Location, run: RunScript) -> None:
        self._location, self._run = location, run
        self._anchors: dict[int, _Anchor] = {}  # by process, since a fork shares no socket or lock

    def greet(self, link: Any) -> None:
        link.on_connect()
        anchor, token = self._anchors.setdefault(os.getpid(), _Anchor()), secrets.token_hex(8)
        with anchor.lock:
            since = anchor.since
            anchor.use(
                lambda held: self._run(held, "redis/vouch", {"token": token, "lifetime": _TOKEN_LIFETIME})
            )
        now, has_id, is_vouched = self._run(link, "redis/greet", {"since": since, "token": token})
        with anchor.lock:
            if not is_vouched and anchor.since == since:  # or else another thread has renewed it
                anchor.renew(None if has_id else self._open(), float(now))

    def close(self) -> None:
        if anchor := self._anchors.pop(os.getpid(), None):
            with anchor.lock:
                anchor.drop()

    def _open(self) -> Any:
        link = self._location.client(retry=Retry(NoBackoff(), 0)).connection_pool.make_connection()
        link.connect()
        return link


class _Anchor:
    """One process's socket that is never idle, and is never opened again once it has broken."""

    def __init__(self) -> None:
        self.lock = threading.Lock()  # Callers of the methods hold it.
        self.since: float | None = None  # when the data was last known to be whole, on Redis's clock
        self.link: Any = None

    def renew(self, link: Any, now: float) -> None:
        self.drop()
        self.link, self.since = link, now
        if link:
            arguments = weakref.ref(self), link
            threading.Thread(target=_keep_busy, args=arguments, name="redis-anchor", daemon=True).start()

    def use(self, call: Callable[[Any], object]) -> None:
        if not self.link:
            return
        is_whole = False
        try:
            # A refusal, such as that of a server which is busy with a script, leaves the socket as it was.
            with suppress(redis.ResponseError):
                call(self.link)
            is_whole = True
        except redis.RedisError:
            pass
        finally:
            if not is_whole:  # redis-py would dial again, and hide the break
                self.drop()

    def drop(self) -> None:
        if self.link:
            self.link.disconnect()
        self.link = None


def _keep_busy(reference: weakref.ref[_Anchor], link: Any) -> None:
    """Ends with the socket, or once nothing else refers to the anchor."""
    while anchor := reference():
        with anchor.lock:
            if anchor.link is not link:
                return
            anchor.use(_ping)
        del anchor
        time.sleep(_PING_INTERVAL)
    link.disconnect()


def _ping(link: Any) -> None:
    link.send_command("PING", check_health=False)
    link.read_response()
