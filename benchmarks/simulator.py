"""SIMULATED API servers: a thousand real ones do not fit on one machine. Run as a program, on loopback.

Cluster NAME is under /NAME, over TLS. It lists and watches the shared kinds, and takes patches of Pods.
Its version moves on even while it is quiet, as that of a cluster with running Nodes does.
"""

import asyncio
import base64
import gc
import itertools
import resource
import ssl
import sys
import tempfile
import time
import uuid
from asyncio import sslproto
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPSConnection
from pathlib import Path
from typing import Any

import orjson
from aiohttp import web

from wireloom.local import Process, wait_until
from wireloom.local.ports import LOOPBACK
from wireloom.local.servers import certificates
from wireloom.model.objects import Object

from .manifests import pod

PODS = 150
BUSY_RATE = 5_000  # changes a second, each of which asks for a write
_BURSTS = 50  # a second
_KINDS = {
    "v1": {
        "namespaces": "Namespace",
        "nodes": "Node",
        "pods": "Pod",
        "services": "Service",
        "configmaps": "ConfigMap",
    },
    "discovery.k8s.io/v1": {"endpointslices": "EndpointSlice"},
}


class Simulator:
    """Answers discovery, lists and watches for many clusters from objects in memory."""

    kinds = _KINDS

    def __init__(self) -> None:
        self._versions = itertools.count(2)
        self._pods = [pod(number) for number in range(PODS)]
        for one in self._pods:
            one["metadata"] |= {"uid": str(uuid.uuid4()), "resourceVersion": "1"}
        self._by_name = {one["metadata"]["name"]: one for one in self._pods}
        self._listed = orjson.Fragment(orjson.dumps(self._pods))
        self._history: dict[str, deque[tuple[int, bytes]]] = defaultdict(lambda: deque(maxlen=BUSY_RATE))
        self._watches: dict[str, set[asyncio.Queue[bytes]]] = defaultdict(set)
        self._questions: dict[str, asyncio.Future[None]] = {}

    def routes(self) -> list[web.RouteDef]:
        group = "/{cluster}/{_:apis?}/{group:(?:[a-z0-9.]+/)?v1}"
        return [
            web.post("/ask/{cluster}", self._ask),
            web.post("/storm/{cluster}", self._storm),
            web.get("/{cluster}/apis", self._groups),
            web.get(group, self._discover),
            web.get(group + "/{plural}", self._list_or_watch),
            web.get(group + "/namespaces/kube-system", self._identity),
            web.get(group + "/namespaces/default/configmaps/clustername", self._name),
            web.patch(group + "/namespaces/default/pods/{name}", self._patch),
        ]

    async def _ask(self, request: web.Request) -> web.Response:
        """Change a Pod, and reply with the milliseconds until an operator has answered."""
        began, question = time.monotonic(), self._change(request.match_info["cluster"], 0)
        self._questions[question] = answered = asyncio.get_running_loop().create_future()
        await answered
        return json_reply((time.monotonic() - began) * 1000)

    async def _storm(self, request: web.Request) -> web.Response:
        """Keep changing a cluster's Pods, until the caller hangs up."""
        numbers = itertools.cycle(range(PODS))
        while True:
            pause = asyncio.create_task(asyncio.sleep(1 / _BURSTS))
            for number in itertools.islice(numbers, BUSY_RATE // _BURSTS):
                self._change(request.match_info["cluster"], number)
            await pause

    def _change(self, cluster: str, number: int) -> str:
        version = next(self._versions)
        changed = _revised(self._pods[number], version, {"question": str(version)})
        line = orjson.dumps({"type": "MODIFIED", "object": changed}) + b"\n"
        self._history[cluster].append((version, line))
        for watch in self._watches[cluster]:
            watch.put_nowait(line)
        return str(version)

    async def _patch(self, request: web.Request) -> web.Response:
        answer = (await request.json())["metadata"]["annotations"]["answer"]
        if answered := self._questions.pop(answer, None):
            answered.set_result(None)
        annotations = {"question": answer, "answer": answer}
        return json_reply(
            _revised(self._by_name[request.match_info["name"]], next(self._versions), annotations)
        )

    async def _groups(self, request: web.Request) -> web.Response:
        return json_reply(
            {"groups": [{"versions": [{"groupVersion": one}]} for one in self.kinds if "/" in one]}
        )

    async def _discover(self, request: web.Request) -> web.Response:
        resources = [
            {"name": plural, "kind": kind, "namespaced": plural not in ("namespaces", "nodes")}
            for plural, kind in self.kinds.get(request.match_info["group"], {}).items()
        ]
        return json_reply({"resources": resources})

    async def _identity(self, request: web.Request) -> web.Response:
        return json_reply({"metadata": {"uid": request.match_info["cluster"]}})

    async def _name(self, request: web.Request) -> web.Response:
        return json_reply({"metadata": {}, "data": {"clusterName": request.match_info["cluster"]}})

    async def _list_or_watch(self, request: web.Request) -> web.StreamResponse:
        of_pods = request.match_info["plural"] == "pods"
        if "watch" not in request.query:
            items = self._listed if of_pods and request.query["limit"] != "1" else []
            return json_reply({"metadata": {"resourceVersion": str(next(self._versions))}, "items": items})
        stream, lines = web.StreamResponse(), asyncio.Queue[bytes]()
        source = request.match_info["cluster"] if of_pods else ""
        for version, line in self._history[source]:
            if version > int(request.query["resourceVersion"]):
                lines.put_nowait(line)
        self._watches[source].add(lines)
        try:
            await stream.prepare(request)
            with suppress(TimeoutError):
                async with asyncio.timeout(int(request.query["timeoutSeconds"])):
                    while True:
                        await stream.write(await lines.get() + _drain(lines))
            bookmark = {
                "type": "BOOKMARK",
                "object": {"metadata": {"resourceVersion": str(next(self._versions))}},
            }
            await stream.write(_drain(lines) + orjson.dumps(bookmark) + b"\n")
        finally:
            self._watches[source].remove(lines)
        return stream


def _drain(lines: "asyncio.Queue[bytes]") -> bytes:
    return b"".join(lines.get_nowait() for _ in range(lines.qsize()))


def _revised(obj: Object, version: int, annotations: Object) -> Object:
    return obj | {"metadata": obj["metadata"] | {"resourceVersion": str(version), "annotations": annotations}}


def json_reply(content: object) -> web.Response:
    return web.Response(body=orjson.dumps(content), content_type="application/json")


@dataclass(frozen=True)
class Members:
    """The way to a running simulator, for a benchmark and for the operator that it measures."""

    port: int
    authority: bytes

    def kubeconfig(self, name: str) -> str:
        authority = base64.b64encode(self.authority).decode()
        cluster = {
            "server": f"https://{LOOPBACK}:{self.port}/{name}",
            "certificate-authority-data": authority,
        }
        document = {
            "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": {"token": name}}],
        }
        return orjson.dumps(document).decode()

    @contextmanager
    def post(self, path: str, content: object = None) -> Iterator[HTTPSConnection]:
        context = ssl.create_default_context(cadata=self.authority.decode())
        with closing(HTTPSConnection(LOOPBACK, self.port, timeout=60, context=context)) as connection:
            connection.request("POST", path, orjson.dumps(content))
            yield connection

    def ask(self, path: str, content: object = None) -> Any:
        with self.post(path, content) as connection:
            return orjson.loads(connection.getresponse().read())


@contextmanager
def simulated(module: str) -> Iterator[Members]:
    """Runs a module that calls `main`."""
    with tempfile.TemporaryDirectory(prefix="wireloom-benchmark-") as name:
        folder, root = Path(name), Path(__file__).parents[1]
        with Process(
            "simulator", [sys.executable, "-m", module, name], cwd=root, log=folder / "log", grace=1
        ):
            port = folder / "port"
            number = wait_until(lambda: port.exists() and port.read_text(), timeout=60, what="the simulator")
            yield Members(int(number), (folder / "authority.pem").read_bytes())


async def _serve(folder: Path, routes: list[web.RouteDef]) -> None:
    """Writes `authority.pem` and then `port` into the folder."""
    made, context = certificates.generate(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    (folder / "authority.pem").write_bytes(made.authority)
    (folder / "serving.pem").write_bytes(made.serving_certificate + made.serving_key)
    context.load_cert_chain(folder / "serving.pem")
    app = web.Application(client_max_size=4 << 20)
    app.add_routes(routes)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True)
    await runner.setup()
    await web.TCPSite(runner, LOOPBACK, 0, ssl_context=context, backlog=4096).start()
    (folder / "port").write_text(str(runner.addresses[0][1]))
    await asyncio.Event().wait()


def main(routes: list[web.RouteDef]) -> None:
    sslproto.SSLProtocol.max_size = 32 << 10  # or each connection has a buffer of 256 KiB
    gc.disable()  # its pauses, with this many connections, would count against the watchers
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 65_536), most))
    asyncio.run(_serve(Path(sys.argv[1]), routes))


if __name__ == "__main__":
    main(Simulator().routes())
