"""Keeping one cluster's credentials fresh."""

import base64
import math
import ssl
import threading
import time
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

import orjson
import webencodings

from ...model.errors import ApiError
from ..failures import unauthenticated
from . import tls
from .access import Access, Pairs, is_header_safe
from .exec_plugins import Grant, run_plugin

PLUGIN_TIMEOUT = 30.0
REFRESH_MARGIN = 60.0  # before a stated expiry
REREAD_INTERVAL = 30.0  # for token files and auth providers, which state none
FAILURE_PAUSE = 1.0  # so that a broken plugin does not run once per request


@dataclass(frozen=True, repr=False, eq=False)
class Credentials:
    """What goes with every request. The times are Unix times, as a suspended laptop's tokens age too."""

    headers: Pairs
    context: ssl.SSLContext
    refresh_at: float
    grant: Grant


class Authenticator:
    """Caches and renews one cluster's credentials. If there are none to be had, it raises a 401 ApiError."""

    def __init__(self, access: Access) -> None:
        self._access = access
        self._lock = threading.Lock()
        self._current: Credentials | None = None
        self._contexts: dict[tuple[bytes, bytes], ssl.SSLContext] = {}
        self._provider = orjson.loads(access.auth_provider) if access.auth_provider else None
        self._failure = ""
        self._paused_until = 0.0

    def fresh(self, lasting: float = 0) -> Credentials | None:
        """The credentials, if they can be had without blocking."""
        current = self._current
        return current if current and time.time() + lasting < current.refresh_at else None

    def get(self, timeout: float, *, lasting: float = 0) -> Credentials:
        """Those that would be renewed within `lasting` seconds are renewed now."""
        if current := self.fresh(lasting):
            return current
        deadline = time.monotonic() + timeout
        if not self._lock.acquire(timeout=max(timeout, 0)):
            raise unauthenticated("the cluster's credentials are still being refreshed")
        try:
            return self.fresh(lasting) or self._refresh(min(deadline - time.monotonic(), PLUGIN_TIMEOUT))
        finally:
            self._lock.release()

    def discard(self, refused: Credentials) -> bool:
        """Forget credentials that drew a 401. True if asking again may give others."""
        renewable = bool(self._access.plugin or self._access.token_file or self._provider)
        if renewable and self._current is refused:
            self._current = None
        return renewable

    def _refresh(self, timeout: float) -> Credentials:
        if time.monotonic() >= self._paused_until:
            try:
                self._current = renewed = self._credentials(self._obtain(timeout))
                return renewed
            except ApiError as error:
                self._failure = str(error)
                self._paused_until = time.monotonic() + FAILURE_PAUSE
        if (current := self._current) and time.time() < current.grant.expires:
            return current
        raise unauthenticated(self._failure)

    def _obtain(self, timeout: float) -> Grant:
        access = self._access
        if access.token_file:
            return Grant(_read_token(access.token_file))
        if access.plugin:
            return run_plugin(access.plugin, access, timeout)
        if self._provider:
            from .auth_providers import provider_token

            return Grant(provider_token(self._provider, timeout))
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
