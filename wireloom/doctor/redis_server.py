"""Whether Redis answers, and is fit to use."""

from collections.abc import Iterator
from contextlib import contextmanager

import structlog
from structlog.typing import EventDict

from ..installation.private_redis import redis_url
from ..model.errors import WireloomError
from ..settings import Settings
from ..store import Store
from ..store.redis import preflight
from ..store.redis.connection import FORMAT
from ..store.redis.locations import Location
from .findings import Finding, from_message, has_fault


def check(settings: Settings) -> tuple[list[Finding], Store | None]:
    """The store too, if it can be read. Call it before starting any thread, since it diverts the logs."""
    broker = list(_check_server("broker", settings.broker, "--broker")) if settings.broker else []
    try:
        url = redis_url(settings)
    except WireloomError:
        message = "No Redis is given or running here. `wireloom run` starts a private one."
        remedy = "If the roles have another, give it in WIRELOOM_REDIS."
        return [Finding("unchecked", "redis", message, remedy), *broker], None
    if has_fault(findings := list(_check_server("redis", url, "--redis"))):
        return [*findings, *broker], None
    store = _without_greeting(Store(url, settings.installation))
    try:
        _check_format(store)
    except WireloomError as error:
        store.connection.close()
        return [from_message("fault", "redis", str(error), "Correct --redis."), *broker], None
    return [*findings, *broker], store


def _check_server(check: str, url: str, flag: str) -> Iterator[Finding]:
    remedy = f"Correct that on the server, or give another in {flag}."
    with _collected_logs() as warnings:
        try:
            location = Location(url, flag)
            preflight.check_server(location)
            problem = ""
        except WireloomError as error:
            problem = str(error)
        except Exception as error:  # These are redis-py's, which only the store may import.
            problem = preflight.explain(error, location)
    if problem:
        yield from_message("fault", check, problem, remedy)
    elif warnings:
        yield from (from_message("warning", check, one, remedy) for one in warnings)
    else:
        yield Finding("ok", check, f"Redis at {location.address} answers, and its version and settings fit.")


@contextmanager
def _collected_logs() -> Iterator[list[str]]:
    """What a role would log at its start, such as that it cannot check a setting, whatever --log-level is."""

    def collect(_logger: object, _method: str, record: EventDict) -> EventDict:
        messages.append(record["event"])
        raise structlog.DropEvent

    messages: list[str] = []
    before = structlog.get_config()
    structlog.configure(processors=[collect], wrapper_class=structlog.make_filtering_bound_logger("warning"))
    try:
        yield messages
    finally:
        structlog.configure(**before)


def _without_greeting(store: Store) -> Store:
    """The first call on each socket revokes every lock and lease if it finds a failover or a newer format."""
    with store.connection.commands() as client:
        del client.connection_pool.connection_kwargs["redis_connect_func"]
    return store


def _check_format(store: Store) -> None:
    connection = store.connection
    found = str(connection.command("GET", connection.keys.format) or b"0", "utf-8", "replace")
    if not (found.isdecimal() and int(found) <= FORMAT):
        raise WireloomError(
            f"a newer Wireloom keeps this installation in Redis at {connection.address} (format {found}, and "
            f"this one knows {FORMAT}): use that release, or see docs/redis.md to go back"
        )
    store.heartbeats.alive()
    store.locks.exchange()  # This only looks, and shows that the user may run scripts.
