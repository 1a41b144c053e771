"""Keeping one cluster's credentials fresh."""

import asyncio
import base64
import math
import os
import ssl
import threading
import time
from concurrent import futures
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import unquote, urlsplit

import orjson
import webencodings

from ...model.backoff import backoff
from ...model.errors import ApiError
from ..failures import unauthenticated
from . import tls
from .access import Access, Pairs, is_header_safe
from .exec_plugins import Grant, run_plugin
from .plugin_queue import PluginQueue

PLUGIN_TIMEOUT = 30.0
REFRESH_MARGIN = 60.0  # before a stated expiry
REREAD_INTERVAL = 30.0  # for token files and auth providers, which state none
FAILURE_PAUSE = 1.0  # so that a broken plugin does not run once per request
LONGEST_PAUSE = 60.0  # A plugin's pause doubles with each failure, up to this.
_TIME_TO_ARRIVE = 5.0  # Credentials that expire sooner might do so on their way to the server.


@dataclass(frozen=True, repr=False, eq=False)
class Credentials:
    """What goes with every request. The times are Unix times, as a suspended laptop's tokens age too."""

    headers: Pairs
    context: ssl.SSLContext
    refresh_at: float
    grant: Grant


class _Renewal:
    """One run of a plugin or an auth provider. It goes on when those who wait for it give up."""

    def __init__(self) -> None:
        self.pid = os.getpid()  # A fork has no thread that would end its parent's renewal.
        self.has_begun = False
        self.ended: futures.Future[None] = futures.Future()
        self.ended.set_running_or_notify_cancel()  # so that no waiter can cancel it


class Authenticator:
    """Caches and renews one cluster's credentials. If there are none to be had, it raises a 401 ApiError."""

    def __init__(self, access: Access) -> None:
        self._access = access
        self._lock = threading.Lock()
        self._current: Credentials | None = None
        self._last_grant = Grant()
        self._contexts: dict[tuple[bytes, bytes], ssl.SSLContext] = {}
        self._provider = orjson.loads(access.auth_provider) if access.auth_provider else None
        self._program = access.plugin.command if access.plugin else "auth-provider" if self._provider else ""
        self._renewal: _Renewal | None = None
        self._failure = ""
        self._failures = self._refusals = 0  # in a row
        self._paused_until = self._kept_until = -math.inf

    def get(self, timeout: float, *, lasting: float = 0) -> Credentials:
        """Those that would be renewed within `lasting` seconds are renewed now."""
        if current := self._fresh(lasting):
            return current
        if renewal := self._renew(lasting):
            futures.wait([renewal.ended], min(timeout, threading.TIMEOUT_MAX))
        return self._usable()

    async def get_async(self) -> Credentials:
        """It waits for a plugin on no thread, since hung ones would use up the event loop's few."""
        if current := self._fresh():
            return current
        if renewal := self._renew() if self._program else await asyncio.to_thread(self._renew):
            with suppress(TimeoutError):
                async with asyncio.timeout(2 * PLUGIN_TIMEOUT):  # for its turn, and for its run
                    await asyncio.wrap_future(renewal.ended)
        return self._usable()

    def log_in(self, patience: float) -> None:
        """Have credentials ready, so that a probe's short timeout is spent on the server alone.

        It waits `patience` seconds for the plugin's turn, and then for as long as the plugin runs.
        """
        if renewal := self._renew():
            futures.wait([renewal.ended], patience)
            if renewal.has_begun:
                futures.wait([renewal.ended], PLUGIN_TIMEOUT)
        self._usable()

    def discard(self, refused: Credentials) -> bool:
        """Forget credentials that drew a 401. True if asking again may give others."""
        if not (self._program or self._access.token_file):
            return False
        with self._lock:
            if self._current is refused:
                if (now := time.monotonic()) < self._kept_until:
                    return False
                # A server that does not know a plugin's identity refuses every token that it makes.
                if self._access.plugin:
                    self._refusals = self._refusals + 1 if now < self._kept_until + LONGEST_PAUSE else 1
                    self._kept_until = now + self._pause(self._refusals)
                self._current = None
        return True

    def _fresh(self, lasting: float = 0) -> Credentials | None:
        current = self._current
        return current if current and time.time() + lasting < current.refresh_at else None

    def _usable(self) -> Credentials:
        if (current := self._current) and time.time() < max(current.refresh_at, current.grant.expires):
            return current
        if self._failure:
            raise unauthenticated(self._failure)
        state = "are still being fetched"
        if (renewal := self._renewal) and not renewal.has_begun:
            state = "wait for their turn, since the same plugin is running for other clusters"
        raise unauthenticated(f"the cluster's credentials {state}")

    def _renew(self, lasting: float = 0) -> _Renewal | None:
        """Renew them if that is due. Returns what the caller should wait for, if anything."""
        with self._lock:
            if self._fresh(lasting) or time.monotonic() < self._paused_until:
                return None
            if not self._program:
                self._refresh()
                return None
            renewal, current = self._renewal, self._current
            if not renewal or renewal.ended.done() or renewal.pid != os.getpid():
                work = partial(self._refresh_in_turn, renewal := _Renewal())
                PluginQueue.of(self._program).add(work, failures=self._failures, is_first=not self._renewal)
                self._renewal = renewal
        outlasts_call = current and time.time() + _TIME_TO_ARRIVE < current.grant.expires < math.inf
        return None if outlasts_call and not lasting else renewal

    def _refresh_in_turn(self, renewal: _Renewal) -> None:
        renewal.has_begun = True
        try:
            self._refresh()
        except Exception as error:  # Nobody could catch it on this thread, and its text may quote a token.
            self._fail(f"the cluster's credentials cannot be fetched: an unexpected {type(error).__name__}")
        finally:
            renewal.ended.set_result(None)

    def _refresh(self) -> None:
        try:
            self._last_grant = self._obtain()
            self._current = self._credentials(self._last_grant)
        except ApiError as error:
            self._fail(str(error))
        else:
            self._failure, self._failures = "", 0

    def _fail(self, cause: str) -> None:
        self._failure, self._failures = cause, self._failures + 1
        self._paused_until = time.monotonic() + self._pause(self._failures)

    def _pause(self, failures: int) -> float:
        return backoff(failures, first=FAILURE_PAUSE, cap=LONGEST_PAUSE) if self._program else FAILURE_PAUSE

    def _obtain(self) -> Grant:
        access = self._access
        if access.token_file:
            return Grant(_read_token(access.token_file))
        if access.plugin:
            return run_plugin(access.plugin, access, PLUGIN_TIMEOUT, secrets_of(access, self._last_grant))
        if self._provider:
            from .auth_providers import provider_token

            return Grant(provider_token(self._provider, PLUGIN_TIMEOUT))
        return Grant(access.token)

    def _credentials(self, grant: Grant) -> Credentials:
        access, now = self._access, time.time()
        if not is_header_safe(grant.token):
            raise unauthenticated("the cluster's token has characters that an HTTP header cannot carry")
        if access.token_file or self._provider:
            refresh_at = now + REREAD_INTERVAL
        elif grant.expires == math.inf:
            refresh_at = math.inf
        else:
            refresh_at = max(grant.expires - REFRESH_MARGIN, (now + grant.expires) / 2, now + FAILURE_PAUSE)
        return Credentials(_headers(access, grant.token), self._context(grant), refresh_at, grant)

    def _context(self, grant: Grant) -> ssl.SSLContext:
        """The same context for as long as the certificate is the same, so that connections are kept."""
        source = grant if grant.certificate else self._access
        identity = (source.certificate, source.key)
        if identity not in self._contexts:
            try:
                self._contexts = {identity: tls.ssl_context(self._access, *identity)}
            except (OSError, ValueError):
                raise unauthenticated("the cluster's certificates or key cannot be loaded") from None
        return self._contexts[identity]


def secrets_of(access: Access, grant: Grant) -> list[str]:
    proxy_password = unquote(urlsplit(access.proxy_url).password or "")
    keys = (key.decode(errors="replace") for key in (access.key, grant.key))
    return [one for one in (grant.token, access.password, proxy_password, *keys) if one]


def basic_auth(username: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()


def _headers(access: Access, token: str) -> Pairs:
    compress = access.compression and not _is_loopback(access.server)  # there it would only cost CPU
    headers = [("User-Agent", "wireloom"), ("Accept-Encoding", "gzip" if compress else "identity")]
    if token:
        headers.append(("Authorization", f"Bearer {token}"))
    elif access.username:
        headers.append(("Authorization", basic_auth(access.username, access.password)))
    return (*headers, *access.impersonation)


def _is_loopback(server: str) -> bool:
    host = urlsplit(server).hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _read_token(path: str) -> str:
    try:
        token = webencodings.decode(Path(path).read_bytes(), "utf-8")[0].strip()
    except OSError as error:
        raise unauthenticated(f"the cluster's token file cannot be read: {error.strerror}") from None
    if not token:
        raise unauthenticated("the cluster's token file is empty")
    return token
