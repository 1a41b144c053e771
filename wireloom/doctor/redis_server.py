"""Whether Redis answers, and is fit to use."""

from ..installation.private_redis import redis_url
from ..model.errors import WireloomError
from ..settings import Settings
from ..store import Store
from ..store.keys import Keys
from ..store.redis import preflight
from ..store.redis.connection import FORMAT
from ..store.redis.locations import Location
from .findings import Finding, from_message


def check(settings: Settings) -> tuple[list[Finding], Store | None]:
    """The store too, if it can be read."""
    broker = [_check_server("broker", settings.broker, settings)] if settings.broker else []
    try:
        url = redis_url(settings)
    except WireloomError:
        message = "No Redis is given or running here. `wireloom run` starts a private one."
        remedy = "If the roles have another, give it in WIRELOOM_REDIS."
        return [Finding("unchecked", "redis", message, remedy), *broker], None
    if (server := _check_server("redis", url, settings)).status == "fault":
        return [server, *broker], None
    store = Store(url, settings.installation, onlooker=True)
    try:
        store.connection.check_format()
        store.heartbeats.alive()
        store.locks.exchange()  # This only looks, and shows that the user may run scripts.
    except WireloomError as error:
        store.connection.close()
        return [from_message("fault", "redis", str(error), "Correct --redis."), *broker], None
    return [server, *broker], store


def _check_server(check: str, url: str, settings: Settings) -> Finding:
    """`check` is also the name of the flag that gives the server."""
    remedy = f"Correct that on the server, or give another in --{check}."
    try:
        location = Location(url, f"--{check}")
        warning = preflight.check_server(location, Keys(settings.installation, FORMAT).prefix)
    except WireloomError as error:
        return from_message("fault", check, str(error), remedy)
    if warning:
        return from_message("warning", check, warning, remedy)
    return Finding("ok", check, f"Redis at {location.address} answers, and its version and settings fit.")
