"""The official `kubernetes` package's ApiClient, with a function of ours in place of its connections.

That package is slow to import, so this module is imported on first need.
"""

import io
import math
import sys
from collections.abc import Callable, Mapping
from http.client import responses
from typing import Any, NoReturn

import urllib3
from kubernetes.client import ApiClient, Configuration

from ..model.errors import ApiError, UsageError
from ..model.names import digest
from .http.http1 import Reply
from .raw import JSON, RawRequest, reply_for

Send = Callable[[RawRequest, float], Reply]  # The number is the caller's own timeout, which may be infinite.

_HEADERS = ("accept", "content-type", "user-agent")
_ASYNC_LIBRARIES = ("kubernetes.aio.", "kubernetes_asyncio.")
_FIRST_USED = ("call_api", "param_serialize")  # by a call of one of the async libraries
_NO_STREAMS = (
    "api_client() cannot exec, attach or forward a port: use exec or port_forward, "
    "or load kubeconfig() into a client of your own"
)


class RoutedApiClient(ApiClient):  # type: ignore[misc]
    """It has no credentials and no real address, so nothing that is made from it can go round `send`."""

    def __init__(self, cluster: str, send: Send) -> None:
        # `kubernetes.dynamic` keeps discovery in a file for each host, so clusters must differ in that.
        host = f"https://{digest(cluster)}.wireloom.invalid"
        super().__init__(Configuration(host=host, proxy=""))
        self.rest_client.pool_manager = _Pool(host, send)

    def __setattr__(self, name: str, value: object) -> None:
        # `kubernetes.stream` puts a websocket of its own here, and afterwards puts the method back.
        if name == "call_api" and value != self.call_api:
            raise UsageError(_NO_STREAMS)
        super().__setattr__(name, value)

    def __getattribute__(self, name: str) -> Any:
        # The async libraries have classes of the same names, which would fail with an obscure TypeError.
        caller = sys._getframe(1).f_globals.get("__name__", "") if name in _FIRST_USED else ""
        if caller.startswith(_ASYNC_LIBRARIES):
            raise UsageError(
                "api_client() is for kubernetes.client: call that in asyncio.to_thread, "
                "or give an async library the path from kubeconfig()"
            )
        return super().__getattribute__(name)

    def _get_pool(self) -> NoReturn:
        """A run that parks would end one of the pool's threads, and leave its caller waiting."""
        raise UsageError("api_client() does not take async_req=True: call it from threads of your own")


class _Pool:
    """As much of urllib3's PoolManager as the package uses."""

    def __init__(self, host: str, send: Send) -> None:
        self._host = host
        self._send = send

    def clear(self) -> None:
        """The connections are shared, and outlast this client."""

    def request(
        self,
        method: str,
        url: str,
        *,
        headers: Mapping[str, str],
        timeout: urllib3.Timeout | None,
        body: str | bytes | None = None,
        **_: Any,
    ) -> urllib3.HTTPResponse:
        request = self._parsed(method, url, headers, body.encode() if isinstance(body, str) else body)
        try:
            reply = self._send(request, _seconds(timeout))
        except ApiError as error:
            reply = reply_for(error)
        except TimeoutError:
            raise urllib3.exceptions.ReadTimeoutError(self, url, "_request_timeout has passed") from None  # type: ignore[arg-type]
        told = {"Content-Type": reply.content_type, "Retry-After": reply.retry_after}
        return urllib3.HTTPResponse(
            io.BytesIO(reply.body),
            headers={name: value for name, value in told.items() if value},
            status=reply.code,
            reason=responses.get(reply.code),
            preload_content=False,
        )

    def _parsed(self, method: str, url: str, headers: Mapping[str, str], body: bytes | None) -> RawRequest:
        given = {name.lower(): value for name, value in headers.items()}
        # To leave out a header such as Impersonate-User would be to act with other rights than were meant.
        if others := sorted(given.keys() - _HEADERS):
            raise UsageError(f"api_client() sends the cluster's own credentials, and no {others[0]} header")
        if not url.startswith(f"{self._host}/"):
            raise UsageError("api_client() reaches only its own cluster: leave its host as it is")
        content_type, accept = given.get("content-type") or JSON, given.get("accept") or "*/*"
        request = RawRequest.parse(method, url.removeprefix(self._host), body, content_type, accept)
        if request.subresource in ("exec", "attach", "portforward"):
            raise UsageError(_NO_STREAMS)
        is_endless = request.has_flag("watch") or request.has_flag("follow") or request.plural == "watch"
        if is_endless and request.subresource != "proxy":
            raise UsageError(
                "api_client() cannot watch, or follow a log: in a reconciler, read with ctx.get and return, "
                "since a change runs the key again; elsewhere, use Client.watch"
            )
        return request


def _seconds(timeout: urllib3.Timeout | None) -> float:
    limit = timeout and (timeout.total or timeout.read_timeout)
    return limit if isinstance(limit, int | float) else math.inf
