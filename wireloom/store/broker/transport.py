"""kombu's Redis transport on the store's kind of socket. Celery has no URL, and so shows no password."""

from typing import Any

from kombu import transport
from kombu.transport import redis as kombu_redis

from ..redis.locations import Location

_SCHEME = "wireloom"
_locations: dict[str, Location] = {}

transport.TRANSPORT_ALIASES[_SCHEME] = f"{__name__}:Transport"


def stand_in_url(location: Location) -> str:
    """What Celery knows the server by, in this process and its forks."""
    name = f"redis-{id(location):x}"
    _locations[name] = location
    return f"{_SCHEME}://{name}"


class _Channel(kombu_redis.Channel):
    @property
    def _options(self) -> dict[str, Any]:
        return _locations[self.connection.client.hostname].options

    @property
    def connection_class(self) -> Any:  # type: ignore[override]
        return self._options["connection_class"]

    def _connparams(self, asynchronous: bool = False) -> dict[str, Any]:
        theirs = super()._connparams(asynchronous)  # type: ignore[no-untyped-call]
        kept = ("connection_class", "max_connections", "health_check_interval")
        return {"db": 0, **self._options, **{name: theirs[name] for name in kept}}


class Transport(kombu_redis.Transport):
    Channel = _Channel
