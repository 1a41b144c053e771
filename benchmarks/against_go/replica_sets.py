"""The same ReplicaSets, by kube-controller-manager's controller and by `wireloom run` with its defaults."""

import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path

from wireloom import Kind
from wireloom.local import Process, find
from wireloom.model.objects import Object, namespace_manifest

from ..against_kopf import TIME, Starter
from ..cluster import Cluster, fresh_cluster
from ..contenders import OPERATORS, Contender, cpu_seconds, memory_mb, server_cpu, start
from ..figures import Figures, Sample, alternate
from ..manifests import POD

REPLICA_SET = Kind("apps/v1", "ReplicaSet")
_LATENCY = "From an edit to its Pod, median (ms)"
_CPU = "Its CPU for one such change (ms)"
_MEMORY = "Its memory (MB)"
_IN_A_NAMESPACE = 100  # The Go controller scans a namespace's Pods for each of its ReplicaSets.
_PAUSE = 0.05  # between edits, so that none meets the work of the last
_WARM_UP = 10


def compare(runs: int, scale: float) -> Figures:
    count, edits = round(3000 * scale), max(10, round(200 * scale))
    contenders = {
        "Go": partial(_measure, _go, count, edits),
        "Wireloom": partial(_measure, _wireloom, count, edits),
    }
    figures = alternate(f"{count:,} ReplicaSets, each with a Pod and a status", runs, contenders)
    figures.expect("Against Go: time to start and converge (x)", figures.ratio(TIME), at_most=1)
    figures.expect("Against Go: from an edit to its Pod (x)", figures.ratio(_LATENCY), at_most=1.4)
    figures.expect("Against Go: CPU for one change (x)", figures.ratio(_CPU), at_most=2)
    figures.expect("Against Go: memory (x)", figures.ratio(_MEMORY), at_most=2)
    return figures


def _wireloom(cluster: Cluster) -> AbstractContextManager[Contender]:
    return start(cluster, "wireloom", [OPERATORS / "replica_sets.py"])


@contextmanager
def _go(cluster: Cluster) -> Iterator[Contender]:
    command: list[str | Path] = [
        find("kube-controller-manager"),
        f"--kubeconfig={cluster.server.kubeconfig}",
        "--controllers=replicaset",
        "--concurrent-replicaset-syncs=32",
        "--kube-api-qps=100000",
        "--kube-api-burst=100000",
        "--leader-elect=false",
        "--secure-port=0",
    ]
    with tempfile.TemporaryDirectory(prefix="wireloom-benchmark-") as folder:
        started = time.monotonic()
        with Process("kube-controller-manager", command, log=Path(folder, "log")) as process:
            yield Contender(process, started, "", Path(folder))


def _measure(starter: Starter, count: int, edits: int) -> Sample:
    objects = list(map(_replica_set, range(count)))
    with fresh_cluster() as cluster, ExitStack() as running:
        cluster.create(map(namespace_manifest, {one["metadata"]["namespace"] for one in objects}))
        cluster.create(objects)
        with cluster.observer(REPLICA_SET, _name_if_counted, namespace="") as statuses:
            before = server_cpu(cluster)
            run = running.enter_context(starter(cluster))
            run.wait_until(lambda: len(statuses.seen) == count, "every ReplicaSet to count its Pod")
            sample = {
                TIME: max(statuses.seen.values()) - run.started,
                "Its CPU (s)": cpu_seconds(run.process),
                "API server's and etcd's CPU (s)": server_cpu(cluster) - before,
                _MEMORY: memory_mb(run.process),
            }
        if Counter(map(_owner_of, cluster.client.list(POD))) != {
            one["metadata"]["name"]: 1 for one in objects
        }:
            raise RuntimeError(f"{run.process.name} did not give each ReplicaSet one Pod")
        return sample | _quiet_changes(cluster, run, objects[: _WARM_UP + edits])


def _quiet_changes(cluster: Cluster, run: Contender, objects: list[Object]) -> Sample:
    """Each ReplicaSet is scaled from one Pod to two. The CPU includes the idle time between the edits."""
    with cluster.observer(POD, _owner_of, namespace="") as pods:

        def time_one(obj: Object) -> float:
            time.sleep(_PAUSE)
            namespace, name, sent = obj["metadata"]["namespace"], obj["metadata"]["name"], time.monotonic()
            cluster.client.patch(REPLICA_SET, namespace, name, {"spec": {"replicas": 2}}, manager="benchmark")
            return (pods.wait_for(name) - sent) * 1000

        for obj in objects[:_WARM_UP]:
            time_one(obj)
        before = cpu_seconds(run.process)
        latencies = list(map(time_one, objects[_WARM_UP:]))
        # A process's CPU time advances in ticks of 10 ms, and a short run may see none.
        used = max(cpu_seconds(run.process) - before, 0.01)
    return {_LATENCY: statistics.median(latencies), _CPU: used * 1000 / len(latencies)}


def _replica_set(number: int) -> Object:
    name = f"set-{number}"
    pod = {"containers": [{"name": "main", "image": "example.com/app:1.0"}]}
    return {
        "apiVersion": REPLICA_SET.api_version,
        "kind": REPLICA_SET.kind,
        "metadata": {"name": name, "namespace": f"team-{number // _IN_A_NAMESPACE}"},
        "spec": {
            "replicas": 1,
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": pod},
        },
    }


def _name_if_counted(obj: Object) -> str | None:
    return str(obj["metadata"]["name"]) if obj.get("status", {}).get("replicas") else None


def _owner_of(pod: Object) -> str:
    return str(pod["metadata"]["ownerReferences"][0]["name"])
