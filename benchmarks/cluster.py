"""A fresh API server, filled and observed alike for every contender."""

import asyncio
import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import yaml

from wireloom import Kind, NotFound
from wireloom.kube.client import KubeClient
from wireloom.kube.config.kubeconfig import load_home
from wireloom.kube.http.transport import Request, Transport
from wireloom.kube.stream import Query, StreamClient
from wireloom.local import ApiServer, LocalFleet, wait_until
from wireloom.model.errors import NotServed
from wireloom.model.objects import Object

from .manifests import NAMESPACE, POD, WIDGET, pod

EXAMPLE = Path(__file__).parents[1] / "examples/widget/widget.py"
PATIENCE = 300

_REQUESTS = re.compile(
    r'^apiserver_request_total\{.*,resource="(\w+)".*,subresource="(\w*)".*verb="(\w+)".* (\S+)$',
    re.MULTILINE,
)

T = TypeVar("T")


def in_parallel(work: Callable[[T], object], items: Iterable[T]) -> None:
    with ThreadPoolExecutor(16) as pool:
        for _ in pool.map(work, items):
            pass


class Cluster:
    """Creates a scenario's objects on an API server, and watches what a contender makes of them."""

    def __init__(self, server: ApiServer) -> None:
        self.server = server
        self.client = KubeClient(load_home(str(server.kubeconfig), None))

    def create(self, objects: Iterable[Object]) -> None:
        in_parallel(lambda obj: self.client.create(obj, manager="benchmark"), objects)

    def patch(self, kind: Kind, name: str, patch: Object, subresource: str = "") -> None:
        self.client.patch(kind, NAMESPACE, name, patch, manager="benchmark", subresource=subresource)

    def run_pods(self, count: int) -> None:
        """With the status that a kubelet would give them."""

        def run(obj: Object) -> None:
            self.client.create(obj, manager="benchmark")
            self.patch(POD, obj["metadata"]["name"], {"status": obj["status"]}, "status")

        in_parallel(run, map(pod, range(count)))

    def writes_to(self, plural: str, *, subresource: str | None = None) -> int:
        """By the server's own count, which includes those that changed nothing."""
        return self.requests_for(plural, "POST", "PUT", "PATCH", "APPLY", "DELETE", subresource=subresource)

    def requests_for(self, plural: str, *verbs: str, subresource: str | None = None) -> int:
        with closing(Transport(self.client.access)) as transport:
            metrics = transport.send(Request("GET", "/metrics", accept="text/plain"), time.monotonic() + 30)
        counts = _REQUESTS.findall(metrics.body.decode())
        return round(
            sum(
                float(n)
                for kind, part, verb, n in counts
                if kind == plural and verb in verbs and subresource in (None, part)
            )
        )

    def install(self, kind: Kind, crd: Object) -> None:
        def is_served() -> bool:
            with suppress(NotServed, NotFound):
                return self.client.list(kind) == []
            return False

        self.create([crd])
        wait_until(is_served, timeout=30, what=f"{kind} to be served")

    def install_widgets(self) -> None:
        crd = yaml.safe_load(EXAMPLE.with_name("crd.yaml").read_text())
        status = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"]
        status["x-kubernetes-preserve-unknown-fields"] = True  # kopf keeps its own state there
        self.install(WIDGET, crd)

    @contextmanager
    def observer(
        self, kind: Kind, note: Callable[[Object], str | None], *, namespace: str = NAMESPACE
    ) -> Iterator["Observer"]:
        observer = Observer(self, kind, note, namespace)
        try:
            yield observer
        finally:
            observer.stop()


@contextmanager
def fresh_cluster(*, widgets: bool = False) -> Iterator[Cluster]:
    with LocalFleet(["mgmt"]) as fleet:
        cluster = Cluster(fleet["mgmt"])
        if widgets:
            cluster.install_widgets()
        yield cluster


class Observer:
    """Watches a kind from now on. `seen` has the time at which `note` first returned each text."""

    def __init__(
        self, cluster: Cluster, kind: Kind, note: Callable[[Object], str | None], namespace: str
    ) -> None:
        self._namespace = namespace
        self._seen: dict[str, float] = {}
        self._watching, self._stopping = threading.Event(), threading.Event()
        self._thread = threading.Thread(
            target=asyncio.run, args=[self._run(cluster, kind, note)], daemon=True
        )
        self._thread.start()
        if not self._watching.wait(30):
            raise RuntimeError(f"cannot watch {kind}")

    @property
    def seen(self) -> dict[str, float]:
        if not self._thread.is_alive():
            raise RuntimeError("the benchmark's own watch has ended")
        return self._seen

    def wait_for(self, text: str) -> float:
        return wait_until(lambda: self.seen.get(text), timeout=60, what=text)

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    async def _run(self, cluster: Cluster, kind: Kind, note: Callable[[Object], str | None]) -> None:
        async with StreamClient(cluster.client.access, watch_timeout=10 * PATIENCE) as client:
            query = Query(await client.resource(kind), self._namespace)

            async def watch() -> None:
                version = await client.current_version(query)
                while True:  # a busy server drops watches
                    async for events in client.watch(query, version):
                        self._watching.set()
                        for event in events:
                            version = event.object["metadata"]["resourceVersion"]
                            if event.type != "BOOKMARK" and (text := note(event.object)):
                                self._seen.setdefault(text, time.monotonic())

            watching = asyncio.create_task(watch())
            while not self._stopping.is_set() and not watching.done():
                await asyncio.wait([watching], timeout=0.1)
            if not watching.cancel():
                watching.result()
