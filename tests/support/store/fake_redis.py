"""Redis inside the test's process: fakeredis, which runs our real Lua on lupa."""

from contextlib import contextmanager
from unittest import mock

import redis

from wireloom.store.redis.locations import Location

FAKE_URL = "redis://fakeredis.invalid"


@contextmanager
def fake_redis():
    """Yields a URL. Meanwhile every `Location` leads to one empty fake server, whatever its URL."""
    from fakeredis import FakeRedisConnection, FakeServer  # slow to import, and most tests do not use it

    server = FakeServer()

    def client(location, **options):
        connection = type("Link", (location.options["connection_class"], FakeRedisConnection), {})
        options = location.options | options | {"connection_class": connection, "server": server}
        return redis.Redis.from_pool(redis.ConnectionPool(**options))

    with mock.patch.object(Location, "client", client):
        yield FAKE_URL
