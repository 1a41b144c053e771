"""HTTP and websockets to one API server, on asyncio."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, TypeVar

import aiohttp
import orjson
from yarl import URL

from ...model.errors import Unreachable
from .. import failures
from ..auth.access import Access
from ..auth.credentials import Authenticator, Credentials
from ..limits import OverLimit
from .connector import LONGEST_HEADER, MOST_HEADERS, Connector
from .download import Download
from .read_budget import SMALL, ReadBudget
from .retries import RetryPolicy, seconds_asked

T = TypeVar("T")

READ_BUFFER = 1 << 17  # aiohttp stops reading from a connection once it has twice this
LONGEST_FRAME = 4 << 20
_ERROR_TIMEOUT = 30.0


class Refused(Exception):
    """A reply other than success. The caller, which knows what was asked for, turns it into an error."""

    def __init__(self, code: int, body: bytes, retry_after: str | None) -> None:
        super().__init__(code)
        self.status = failures.status_of(code, body)
        self.retry_after = retry_after
        if (code == 429 or code >= 500) and retry_after:  # A gateway's reply has the header but no Status.
            self.status["details"] = {"retryAfterSeconds": seconds_asked(retry_after)}


class Session:
    """Sends requests with the cluster's credentials, retries for `timeout` seconds, then raises Refused."""

    def __init__(self, access: Access, authenticator: Authenticator) -> None:
        self._access = access
        self._authenticator = authenticator
        self._http: aiohttp.ClientSession | None = None
        self._closed = False

    @cached_property
    def budget(self) -> ReadBudget:
        return ReadBudget.of_running_loop()

    async def aclose(self) -> None:
        self._closed = True
        if self._http:
            await self._http.close()

    async def get(self, path: str, accept: str, timeout: float, per_try: float) -> aiohttp.ClientResponse:
        """A 200 with its body unread. Each attempt may take `per_try` seconds."""

        def attempt(credentials: Credentials) -> Awaitable[aiohttp.ClientResponse]:
            return self._client().get(**self._options(path, accept, credentials))

        return await self._send(attempt, timeout, per_try, idempotent=True)

    async def websocket(
        self, path: str, protocols: Sequence[str], *, timeout: float
    ) -> aiohttp.ClientWebSocketResponse:
        def attempt(credentials: Credentials) -> Awaitable[aiohttp.ClientWebSocketResponse]:
            options = self._options(path, "*/*", credentials)
            return self._client().ws_connect(protocols=protocols, max_msg_size=LONGEST_FRAME, **options)

        return await self._send(attempt, timeout, timeout, idempotent=False)

    @contextmanager
    def network_faults(self) -> Iterator[None]:
        server = self._access.server
        try:
            yield
        except aiohttp.ClientHttpProxyError as error:
            cause = f"the proxy answered {error.status}"
            raise Unreachable(f"cannot reach {server} through its proxy: {cause}") from None
        except (aiohttp.ClientError, OSError) as error:
            raise failures.unreachable(server, error, proxied=bool(self._access.proxy_url)) from None

    async def _send(
        self, attempt: Callable[[Credentials], Awaitable[T]], timeout: float, per_try: float, idempotent: bool
    ) -> T:
        deadline = time.monotonic() + timeout
        retries = RetryPolicy(self._authenticator, lambda: idempotent)
        while True:
            began = time.monotonic()
            credentials = await self._authenticator.get_async()
            deadline += time.monotonic() - began  # A slow plugin takes none of the server's time.
            try:
                with self.network_faults():
                    async with asyncio.timeout(min(per_try, deadline - time.monotonic())):
                        return await attempt(credentials)
            except Refused as refused:
                retry = retries.after(refused.status["code"], refused.retry_after, credentials)
                if not (retry and retry.fits(deadline)):
                    raise
            await asyncio.sleep(retry.delay)

    def _client(self) -> aiohttp.ClientSession:
        if self._closed:
            raise Unreachable(f"the connection to {self._access.server} has been closed")
        self._http = self._http or aiohttp.ClientSession(
            connector=Connector(),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=failures.CONNECT_TIMEOUT),
            read_bufsize=READ_BUFFER,
            auto_decompress=False,  # A `Download` inflates only as much as there is memory for.
            max_headers=MOST_HEADERS,
            max_field_size=LONGEST_HEADER,
            trust_env=False,
            middlewares=[partial(_raise_refusals, self._access.server)],
        )
        return self._http

    def _options(self, path: str, accept: str, credentials: Credentials) -> dict[str, Any]:
        return {
            "url": URL(self._access.server + path, encoded=True),
            "headers": [*credentials.headers, ("Accept", accept)],
            "ssl": credentials.context,
            "server_hostname": self._access.tls_server_name or None,
            "proxy": self._access.proxy_url or None,
        }


async def _raise_refusals(
    server: str, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """Left to itself, aiohttp follows a websocket's redirects and drops the body of its refusal."""
    response = await send(request)
    if response.status == (101 if "Upgrade" in request.headers else 200):
        return response
    retry_after = response.headers.get("Retry-After")
    try:
        with Download(response, server, _ERROR_TIMEOUT) as download:
            body = await download.read_all("an error", SMALL)
    except OverLimit as excess:  # The code still says what to do, as when a gateway sends a long page.
        body = orjson.dumps({"kind": "Status", "message": f"the server sent {excess}"})
    raise Refused(response.status, body, retry_after)
