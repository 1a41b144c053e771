"""One installation's part of one Redis."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Any, Literal

import orjson
import redis
import structlog
from redis.backoff import NoBackoff
from redis.retry import Retry

from ...model.errors import WireloomError
from ..errors import Fenced, StoreUnavailable
from ..keys import Keys
from ..work_items import RUN_LEASE
from . import preflight
from .budget import BUDGET, Row, step_of
from .greeting import Greeter
from .locations import Location
from .scripts import Scripts, run_on

FORMAT = 1
SCAN_STEP = 1000
CATCH_UP = 30.0  # how long a cluster is watched, after Redis has lost writes, before its caches are trusted
_FULL_WARNING_INTERVAL = 30.0
_FULL_NOTE_INTERVAL, _FULL_NOTE_LIFETIME = 1.0, 10  # A note outlasts a reflector's wait between two attempts.
_NEWER_FORMAT = re.compile(r"^NEWER (\S+)")

log = structlog.get_logger()


class Connection:
    """Runs commands and scripts on one installation's keys. Thread-safe, and safe to carry across a fork.

    A socket's greeting revokes every lock and lease after a failover. An `onlooker` sends none.
    A `timeout` replaces the usual ones for connecting and for each reply.
    """

    def __init__(
        self, url: str, installation: str, *, broker: str = "", onlooker: bool = False, timeout: float = 0
    ) -> None:
        self.url = url
        self.budget = BUDGET
        self.keys = Keys(installation, FORMAT)
        self.failover_args = {  # for the scripts that use `lua/lib/failover.lua`
            "format": FORMAT,
            "format_key": self.keys.format,
            "lease_seconds": RUN_LEASE,
            "catch_up": CATCH_UP,
        }
        self.location = Location(url, "--redis")
        self.broker = Location(broker, "--broker") if broker else self.location
        self.installation = installation
        self._greeter = Greeter(self.location, partial(_run_on, self.keys.prefix, self.failover_args))
        self._client = self.location.client(
            redis_connect_func=None if onlooker else self._greeter.greet,
            retry=Retry(NoBackoff(), 0),  # not every script is safe to run twice
            **({"socket_connect_timeout": timeout, "socket_timeout": timeout} if timeout else {}),
        )
        self._scripts = Scripts(self._client.connection_pool)
        self._next_full_warning = self._next_full_note = 0.0

    @property
    def address(self) -> str:
        """Where the server is, without its password."""
        return self.location.address

    def close(self) -> None:
        self._client.close()
        self._greeter.close()

    @contextmanager
    def commands(self) -> Iterator[Any]:
        """The redis-py client, for calls that need no script."""
        try:
            yield self._client
        except redis.RedisError as error:
            raise self._explained(error) from None

    @contextmanager
    def _link(self) -> Iterator[Any]:
        """A socket for the caller alone."""
        with self.commands() as client:
            link = client.connection_pool.get_connection()
            try:
                yield link
            except BaseException:
                link.disconnect()  # Its next user would get a reply that is still on its way.
                raise
            finally:
                client.connection_pool.release(link)

    def command(self, *words: str | float) -> Any:
        with self.commands() as client:
            return client.execute_command(*words)

    def hget(self, key: str, field: str) -> str:
        """Empty if there is no such field."""
        return str(self.command("HGET", key, field) or b"", "utf-8")

    def hgetall(self, key: str) -> dict[str, str]:
        return {field.decode(): text.decode() for field, text in sorted(self.command("HGETALL", key).items())}

    def hscan(
        self, key: str, *, match: str | None = None, count: int = SCAN_STEP
    ) -> Iterator[tuple[str, bytes]]:
        """A large hash in short steps, so not as of one moment. A field may come twice."""
        with self.commands() as client:
            yield from ((field.decode(), value) for field, value in client.hscan_iter(key, match, count))

    def scan_all(self, command: Literal["HSCAN", "ZSCAN"], key: str) -> dict[str, bytes]:
        """All values of a hash, or scores of a sorted set, in short steps, so not as of one moment.

        Each step is asked for before the last is decoded, so that Redis and this process work at once.
        """
        found: dict[str, bytes] = {}
        with self._link() as link:
            link.send_command(command, key, 0, "COUNT", SCAN_STEP)
            has_more = True
            while has_more:
                cursor, step = link.read_response()
                if has_more := cursor != b"0":
                    link.send_command(command, key, cursor, "COUNT", SCAN_STEP)
                found.update(zip(map(bytes.decode, step[::2]), step[1::2], strict=True))
        return found

    def smembers(self, key: str) -> set[str]:
        return {member.decode() for member in self.command("SMEMBERS", key)}

    def now(self) -> float:
        """Redis's clock, on which all stored times are."""
        return seconds_of(self.command("TIME"))

    def run(self, script: str, args: dict[str, Any], values: Sequence[bytes | str] = ()) -> Any:
        """Run `lua/<script>.lua`. It gets `args` decoded and `values` untouched: see `lib/base.lua`."""
        try:
            return self._scripts.run(script, [self.keys.prefix, _encode(args, self.budget), *values])
        except redis.RedisError as error:
            raise self._explained(error) from None

    def run_in_steps(
        self, script: str, args: dict[str, Any], rows: Sequence[Row]
    ) -> Iterator[tuple[int, list[Any]]]:
        """Run a script, at least once, until it has done all the rows. Its reply begins with how many.

        Yields the number of each call's first row, and the rest of its reply. `args` is read for each call.
        """
        start = 0
        while True:
            values = step_of(rows, start, self.budget)
            done, *reply = self.run(script, args | {"rows_left": len(rows) - start}, values)
            yield start, reply
            if (start := start + done) >= len(rows):
                return

    def run_all(self, script: str, args: dict[str, Any], rows: Sequence[Row]) -> None:
        """As `run_in_steps`, for a script that has nothing else to say."""
        for _ in self.run_in_steps(script, args, rows) if rows else ():
            pass

    def run_to_end(self, script: str, args: dict[str, Any]) -> None:
        """Run a script that takes a `cursor` and returns the next, until it returns none."""
        cursor = b"0"
        while cursor:
            cursor = self.run(script, args | {"cursor": cursor.decode()})

    def _explained(self, error: redis.RedisError) -> WireloomError:
        if str(error).startswith("FENCED"):
            return Fenced("the lease has passed to another process")
        if newer := _NEWER_FORMAT.match(str(error)):
            return self._too_new(newer[1])
        explanation = preflight.explain(error, self.location)
        if preflight.is_full(error):
            self._report_full(explanation)
        return StoreUnavailable(explanation)

    def _too_new(self, found: str) -> StoreUnavailable:
        return StoreUnavailable(
            f"a newer Wireloom keeps the installation {self.installation!r} in Redis at {self.address} "
            f"(format {found}, and this one knows {FORMAT}): upgrade, or see docs/redis.md to go back"
        )

    def _report_full(self, explanation: str) -> None:
        """Heartbeats still pass, so a caller that just retries would leave no trace."""
        if (now := time.monotonic()) >= self._next_full_warning:
            self._next_full_warning = now + _FULL_WARNING_INTERVAL
            log.error(explanation)
        if now >= self._next_full_note:
            self._next_full_note = now + _FULL_NOTE_INTERVAL
            with suppress(redis.RedisError):
                args = _encode({"lifetime": _FULL_NOTE_LIFETIME})
                self._scripts.run("redis/note_full", [self.keys.prefix, args])

    def check(self) -> None:
        """Refuse a server that cannot keep our guarantees, or whose data is of a newer format."""
        for location in dict.fromkeys([self.location, self.broker]):
            if warning := preflight.check_server(location, self.keys.prefix):
                log.warning(warning, redis=location.address)
        self.run("redis/greet", self.failover_args)

    def check_format(self) -> None:
        """Refuse data of a newer format, as the greeting would, but change nothing."""
        found = str(self.command("GET", self.keys.format) or b"0", "utf-8", "replace")
        if not (found.isdecimal() and int(found) <= FORMAT):
            raise self._too_new(found)

    def check_broker(self) -> None:
        """Raise StoreUnavailable if Celery has a Redis of its own, and that does not answer."""
        if self.broker is not self.location:
            try:
                with closing(self.broker.client()) as client:
                    client.ping()
            except redis.RedisError as error:
                raise StoreUnavailable(preflight.explain(error, self.broker)) from None


class Repository:
    """The base of the classes that each read and write one subject's keys."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._keys = connection.keys


def seconds_of(clock: tuple[int, int]) -> float:
    """`clock` is the reply to TIME."""
    return clock[0] + clock[1] / 1e6


def _run_on(prefix: str, common: dict[str, Any], link: Any, script: str, args: dict[str, Any]) -> Any:
    return run_on(link, script, [prefix, _encode(common | args)])


def _encode(args: dict[str, Any], budget: int = BUDGET) -> bytes:
    """None is left out, because JSON's null counts as true in Lua."""
    return orjson.dumps(
        {name: value for name, value in args.items() if value is not None} | {"budget": budget}
    )
