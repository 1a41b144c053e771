"""Where a Redis is, and how to log in: its URL, read once for the store, Celery and Flower."""

import os
import re
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

import redis
from redis.connection import parse_url

from ...model.errors import UsageError
from .sentinel import SENTINEL_TIMEOUT, Link, SentinelLink, Sentinels

CONNECT_TIMEOUT = 3.0
REPLY_TIMEOUT = 10.0
_SENTINEL_PORT = 26379
_PLAIN_FORM = "redis://:PASSWORD@HOST:PORT/DB"
_SENTINEL_FORM = "redis+sentinel://:PASSWORD@HOST:PORT,HOST:PORT/SERVICE/DB"


class Location:
    """One Redis server. `flag` gave its URL, `address` has no password, and `options` are redis-py's."""

    def __init__(self, url: str, flag: str) -> None:
        self.flag = flag
        through_sentinels = url.partition("://")[0].endswith("+sentinel")
        try:
            parts = urlsplit(url)
            if "#" in url or "@" in parts.query or ("@" in parts.path and parts.scheme != "unix"):
                raise ValueError  # a password has ended the host part early
            self.address, self.options = _through_sentinels(parts) if through_sentinels else _direct(url)
            redis.ConnectionPool(**self.options).make_connection()  # no socket yet, but it checks the options
        except (ValueError, TypeError, redis.RedisError):  # Their text may quote the password.
            raise UsageError(
                f"{flag} is not a Redis URL: write {_SENTINEL_FORM if through_sentinels else _PLAIN_FORM}, "
                "with any / ? # @ [ ] or % in a password percent-encoded"
            ) from None
        for option in ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile"):
            if (file := self.options.get(option)) and not os.access(file, os.R_OK):
                raise UsageError(f"cannot read {file}, which {flag} gives as {option}")

    def client(self, **options: Any) -> Any:
        return redis.Redis.from_pool(redis.ConnectionPool(**self.options | options))


def _direct(url: str) -> tuple[str, dict[str, Any]]:
    options = _options(url, Link)
    if "path" in options:
        return options["path"], options
    if not re.fullmatch(r"/?\d*/?", urlsplit(url).path):  # redis-py would take database 0
        raise ValueError
    return f"{options.get('host', 'localhost')}:{options.get('port', 6379)}", options


def _through_sentinels(parts: SplitResult) -> tuple[str, dict[str, Any]]:
    login, _, hosts = parts.netloc.rpartition("@")
    sentinels = [urlsplit(f"//{host}") for host in hosts.split(",")]
    path = re.fullmatch(r"/([^/]+)(/\d*)?", parts.path)
    if not (path and all(one.hostname for one in sentinels)):
        raise ValueError
    service, scheme = unquote(path[1]), parts.scheme.removesuffix("+sentinel")
    url = f"{scheme}://{login}@primary{path[2] or ''}?{parts.query}"

    options = _options(url, SentinelLink)
    for_sentinels = {name: value for name, value in options.items() if name.startswith("ssl_")} | {
        "connection_class": redis.SSLConnection if scheme == "rediss" else redis.Connection,
        "username": options.pop("sentinel_username", None),
        "password": options.pop("sentinel_password", None),
        "protocol": 2,
        "socket_connect_timeout": SENTINEL_TIMEOUT,
        "socket_timeout": SENTINEL_TIMEOUT,
    }
    addresses = [(one.hostname or "", one.port or _SENTINEL_PORT) for one in sentinels]
    options["sentinels"] = Sentinels(addresses, service, for_sentinels)
    return f"{hosts}/{service}", options


def _options(url: str, link: type) -> dict[str, Any]:
    given = parse_url(url)  # type: ignore[no-untyped-call]
    socket_class = given.pop("connection_class", redis.Connection)
    given.pop("decode_responses", None)  # Other programs may share the URL, but the store needs bytes.
    if "ssl_cert_reqs" in given:  # Celery's URLs have CERT_REQUIRED, and redis-py's have required
        given["ssl_cert_reqs"] = given["ssl_cert_reqs"].lower().removeprefix("cert_")
    defaults = {"socket_connect_timeout": CONNECT_TIMEOUT, "socket_timeout": REPLY_TIMEOUT}
    if "path" not in given:
        defaults["socket_keepalive"] = True
    return {**defaults, **given, "protocol": 2, "connection_class": type("Link", (link, socket_class), {})}
