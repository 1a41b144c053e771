"""Whether a Redis server can keep our guarantees, and why it has refused a call."""

import re
import time
from contextlib import closing, suppress
from typing import Any

import redis
import structlog

from ...model.errors import WireloomError
from ..errors import StoreUnavailable
from .locations import Location

_OLDEST_SERVER = (6, 2)
_PATIENCE = 60.0  # how long to wait for a server that is loading its data, or running a script
# Our scripts work out their keys as they run. So does this, for enough keys that no one shard has them all.
_PROBE = "for i = 1, 16 do redis.call('EXISTS', ARGV[1] .. 'probe:' .. i) end"
_UNSHARDED = (
    "On ElastiCache use a node-based cache with cluster mode disabled, not Serverless. "
    "On Azure set the clustering policy to NoCluster"
)
# By the words in which each kind of server refuses such a script.
_KEY_REMEDIES = {
    "undeclared key": "start Dragonfly with --default_lua_flags=allow-undeclared-keys",
    "without any input keys|non local key|hash to the same slot": f"give an unsharded server. {_UNSHARDED}",
}

log = structlog.get_logger()


def check_server(location: Location, prefix: str) -> str:
    """Refuse a server that is unfit or does not answer. Returns a warning if it hides a setting, or else "".

    It writes nothing. `prefix` is that of the installation's keys, to which an ACL may confine the user.
    """
    try:
        with closing(location.client(db=0)) as client:  # Cluster mode has no other database.
            _wait_until_free(client, location)
            facts = _facts(client)
            # Celery declares its keys, so a server that is only the broker need not run our scripts.
            script_problem = _script_problem(client, prefix) if location.flag == "--redis" else None
    except redis.RedisError as error:
        raise StoreUnavailable(explain(error, location)) from None
    problem = None
    version, policy = str(facts.get("redis_version", "")), facts.get("maxmemory_policy")
    if version and tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_SERVER:
        problem = f"is version {version}: use 6.2 or later"
    elif facts.get("mode") == "cluster" or facts.get("cluster_enabled"):
        problem = f"is in cluster mode, which Celery cannot use: give a standalone server. {_UNSHARDED}"
    elif facts.get("mode") == "sentinel":
        problem = f"is a sentinel: write {location.flag} as redis+sentinel://HOST:PORT/SERVICE"
    elif facts.get("role") in ("replica", "slave"):
        problem = f"is a read-only replica: give its primary in {location.flag}"
    elif script_problem:
        problem = script_problem
    elif policy not in (None, "noeviction"):
        problem = f"may evict keys ({policy}), and so lose work: set maxmemory-policy to noeviction"
    if problem:
        raise WireloomError(f"Redis at {location.address} {problem}")
    if policy is None:
        return "Redis does not tell its maxmemory-policy: allow INFO, or make sure that it is noeviction"
    return ""


def _wait_until_free(client: Any, location: Location) -> None:
    deadline, told = time.monotonic() + _PATIENCE, False
    while True:
        try:
            client.ping()
            return
        except redis.RedisError as error:
            if not _is_occupied(error) or time.monotonic() > deadline:
                raise
            if not told:
                log.warning("waiting for Redis", error=explain(error, location))
            told = True
        time.sleep(0.2)


def _facts(client: Any) -> dict[str, Any]:
    """The server's settings, by INFO's names. INFO and CONFIG may be forbidden, but HELLO never is."""
    facts: dict[str, Any] = {}
    with suppress(redis.ResponseError):
        words = [
            word.decode() if isinstance(word, bytes) else word for word in client.execute_command("HELLO", 2)
        ]
        hello = dict(zip(words[::2], words[1::2], strict=True))
        facts = {
            "redis_version": hello.get("version", ""),
            "mode": hello.get("mode"),
            "role": hello.get("role"),
        }
    with suppress(redis.ResponseError):
        facts |= client.info()
    if "maxmemory_policy" not in facts:
        with suppress(redis.ResponseError):
            facts["maxmemory_policy"] = client.config_get("maxmemory-policy").get("maxmemory-policy")
    return facts


def _script_problem(client: Any, prefix: str) -> str | None:
    """Any other refusal is left for the first real script, whose error `explain` names."""
    try:
        client.eval(_PROBE, 0, prefix)
    except redis.ResponseError as error:
        return _undeclared_keys_problem(error)
    return None


def _undeclared_keys_problem(error: Exception) -> str | None:
    for words, remedy in _KEY_REMEDIES.items():
        if re.search(words, str(error)):
            return f"refuses scripts that do not declare their keys, as ours cannot: {remedy}"
    return None


def _is_occupied(error: Exception) -> bool:
    return isinstance(error, redis.BusyLoadingError) or str(error).startswith("BUSY")


def is_full(error: Exception) -> bool:
    return "> 'maxmemory'" in str(error)  # Redis 6 wraps a script's errors, so the class does not tell


def explain(error: Exception, location: Location) -> str:
    cause, server, flag = str(error).rstrip("."), f"Redis at {location.address}", location.flag
    if isinstance(error, redis.AuthenticationError):
        return f"{server} refused the credentials: correct the password in {flag}"
    if _is_occupied(error):
        return f"{server} is {'busy with a script' if cause.startswith('BUSY') else 'loading its data'}"
    if is_full(error):
        return f"{server} is full: raise its maxmemory, and work will go on"
    if problem := _undeclared_keys_problem(error):
        return f"{server} {problem}"
    if "CERTIFICATE_VERIFY_FAILED" in cause:
        return (
            f"cannot trust the certificate of {server} ({cause}): "
            f"in {flag}, use a host that it names and give its authority as ?ssl_ca_certs=FILE"
        )
    if "certificate required" in cause:
        return f"{server} wants a client certificate: give ssl_certfile and ssl_keyfile in {flag}"
    if isinstance(error, redis.exceptions.NoPermissionError) or "ACL failure" in cause:
        return f"{server} refused a call ({cause}): give the user the ACL rules in docs/redis.md"
    if isinstance(error, redis.ConnectionError | redis.TimeoutError | OSError):
        return f"cannot reach {server} ({cause}): start it, or correct {flag}"
    return f"{server} refused a call: {cause}"
