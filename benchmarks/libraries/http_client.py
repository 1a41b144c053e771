"""Our HTTP/1.1 client and urllib3, sending the same requests over one kept TLS connection."""

import itertools
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial

import orjson
import urllib3

from wireloom.kube.http.transport import Request, Transport

from ..cluster import fresh_cluster
from ..figures import Figures, Sample, alternate
from ..manifests import NAMESPACE, note

Send = Callable[[Request], bytes]

_PATH = f"/api/v1/namespaces/{NAMESPACE}/configmaps/measured"
_TIMEOUT = 30
_serials = itertools.count()  # so that every patch changes the object


def compare(runs: int, scale: float) -> Figures:
    calls = max(10, round(1000 * scale))
    with fresh_cluster() as cluster, closing(Transport(cluster.client.access)) as transport:
        cluster.create([note("measured")])
        credentials = transport.authenticator.get(_TIMEOUT)
        pool = urllib3.connection_from_url(cluster.client.access.server, ssl_context=credentials.context)

        def ours(request: Request) -> bytes:
            return transport.send(request, time.monotonic() + _TIMEOUT).body

        def library(request: Request) -> bytes:
            """By its shortest path: the pool itself, with no retries or redirects."""
            headers = dict(credentials.headers, Accept=request.accept)
            if request.body:
                headers["Content-Type"] = request.content_type
            return pool.urlopen(
                request.method, request.path, request.body, headers, False, False, timeout=_TIMEOUT
            ).data

        with pool:
            contenders = {"Ours": ours, "urllib3": library}
            figures = alternate(
                "The calling thread's CPU",
                runs,
                {name: partial(_measure, send, calls) for name, send in contenders.items()},
            )
    figures.expect("urllib3's CPU for a PATCH, over ours", figures.ratio("A PATCH (µs)"), at_least=2)
    return figures


def _measure(send: Send, calls: int) -> Sample:
    values = [str(next(_serials)) for _ in range(calls)]
    patches = [
        Request("PATCH", _PATH, orjson.dumps({"data": {"size": value}}), "application/merge-patch+json")
        for value in values
    ]
    send(get := Request("GET", _PATH))  # connects
    return {
        "A PATCH (µs)": _microseconds(send, patches, values),
        "A GET (µs)": _microseconds(send, [get] * calls, values[-1:] * calls),
    }


def _microseconds(send: Send, requests: list[Request], expected: list[str]) -> float:
    started = time.thread_time()
    bodies = [send(request) for request in requests]
    spent = time.thread_time() - started
    if [orjson.loads(body)["data"]["size"] for body in bodies] != expected:
        raise RuntimeError("the server's replies are not those expected")
    return spent / len(requests) * 1e6
