"""The last barrier of `--read-only` and `--only-cluster`, under every API call that is not a stream."""

from typing import Any

from ..kube.client import KubeClient
from ..kube.http.http1 import Reply
from ..kube.http.transport import Request
from .scope import NotWritten


class ReadOnlyClient(KubeClient):
    def _send(self, call: Any, request: Request, **options: Any) -> Reply:
        if request.method != "GET" and "dryRun=All" not in request.path.partition("?")[2].split("&"):
            raise NotWritten(f"{call} was not written, because of --read-only or --only-cluster")
        return super()._send(call, request, **options)
