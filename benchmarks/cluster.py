"""A fresh API server, filled and observed alike for every contender."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import yaml

from wireloom import Kind, NotFound
from wireloom.kube.client import KubeClient
from wireloom.kube.kubeconfig import load_home
from wireloom.kube.stream import Query, StreamClient
from wireloom.local import ApiServer, LocalFleet, wait_until
from wireloom.model.errors import NotServed
from wireloom.model.objects import Object

EXAMPLE = Path(__file__).parents[1] / "examples/widget/widget.py"
WIDGET = Kind("example.com/v1", "Widget")
CONFIG_MAP = Kind("v1", "ConfigMap")
POD = Kind("v1", "Pod")
NAMESPACE = "default"
PATIENCE = 300


class Cluster:
    def __init__(self, server: ApiServer) -> None:
        self.server = server
        self.client = KubeClient(load_home(str(server.kubeconfig), None))

    def create(self, objects: Iterable[Object]) -> None:
        with ThreadPoolExecutor(16) as pool:
            for _ in pool.map(lambda obj: self.client.create(obj, manager="benchmark"), objects):
                pass

    def register(self, name: str, kubeconfig: str) -> None:
        metadata = {"name": f"{name}-kubeconfig", "namespace": NAMESPACE}
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata}
        self.client.create(secret | {"stringData": {"value": kubeconfig}}, manager="benchmark")

    def install_widgets(self) -> None:
        def is_served() -> bool:
            with suppress(NotServed, NotFound):
                return self.client.list(WIDGET) == []
            return False

        crd = yaml.safe_load(EXAMPLE.with_name("crd.yaml").read_text())
        status = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"]
        status["x-kubernetes-preserve-unknown-fields"] = True  # kopf keeps its own state there
        self.create([crd])
        wait_until(is_served, timeout=30, what="Widgets to be served")

    @contextmanager
    def observer(self, kind: Kind, note: Callable[[Object], str | None]) -> Iterator["Observer"]:
        observer = Observer(self, kind, note)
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

    def __init__(self, cluster: Cluster, kind: Kind, note: Callable[[Object], str | None]) -> None:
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
            query = Query(await client.resource(kind), NAMESPACE)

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


def widget(name: str, size: int = 1, **annotations: str) -> Object:
    metadata = {"name": name, "namespace": NAMESPACE, "annotations": annotations}
    return {
        "apiVersion": WIDGET.api_version,
        "kind": WIDGET.kind,
        "metadata": metadata,
        "spec": {"size": size},
    }


def pod(number: int) -> Object:
    """Like a Deployment's, with labels, variables, a probe, limits and a volume."""
    app = f"app-{number % 50}"
    container = {
        "name": "main",
        "image": f"example.com/{app}:1.0",
        "ports": [{"name": "http", "containerPort": 8080}],
        "env": [{"name": f"SETTING_{index}", "value": f"value-{index}"} for index in range(5)],
        "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}, "limits": {"memory": "128Mi"}},
        "readinessProbe": {"httpGet": {"path": "/ready", "port": "http"}},
        "volumeMounts": [{"name": "config", "mountPath": "/etc/app"}],
    }
    labels = {"app": app, "tier": "web", "pod-template-hash": "5d8f7c9b6d"}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": f"{app}-{number}", "namespace": NAMESPACE, "labels": labels},
        "spec": {
            "nodeName": f"node-{number % 100}",
            "containers": [container],
            "volumes": [{"name": "config", "configMap": {"name": app}}],
        },
    }
