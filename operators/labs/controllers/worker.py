"""Lets a cluster stand in for a worker machine: its Worker, its load and its heartbeat."""

import time
from datetime import UTC, datetime

from wireloom import Context, Key, Requeue, TerminalError

from ...apis.netcon.heartbeat import Lease, time_to_live
from ...apis.netcon.kinds import API_VERSION, Worker, WorkerInfo, WorkerStatus
from ...kit.manifests import manifest
from ...kit.options import host_and_port
from ..resources import CLUSTER_LABEL
from ..settings import Settings
from .placer import capacity_of, open_to_labs

CLASS_LABEL = "netcon.janog.gr.jp/workerClass"  # on a cluster's Secret, it makes the cluster a Worker

_LIFETIME, _INTERVAL = 20, 5


def reconcile(settings: Settings, ctx: Context, key: Key) -> Requeue | None:
    name = key.cluster
    cluster = next((one for one in ctx.clusters() if one.name == name), None)
    if not cluster or not cluster.ready:
        return None  # Its Lease then runs out.
    if name not in open_to_labs(settings, ctx):
        raise TerminalError("--lab-clusters does not select this cluster, so it cannot be a Worker")
    if not settings.lab_gateway:
        raise TerminalError("a Worker needs an address for logins: set --lab-gateway")
    if (worker := ctx.home.get(Worker, name, namespace="")) and CLUSTER_LABEL not in worker.metadata.labels:
        raise TerminalError(f"Worker {name} belongs to another agent: rename it or the cluster")
    lease = ctx.home.get(Lease, name, namespace=settings.problems_heartbeat_namespace)
    if worker and (early := time_to_live(lease, now=time.time()) - (_LIFETIME - _INTERVAL)) > 0:
        return Requeue(after=early)  # No Pod has been read, so changes to Pods do not wake this key again.

    labels = {**cluster.labels, "netcon.janog.gr.jp/workerName": name, CLUSTER_LABEL: name}
    ctx.home.apply(manifest(API_VERSION, "Worker", name, metadata={"labels": labels}), force=True)
    if (capacity := capacity_of(ctx, name)).free:
        _report(settings, ctx, name, *capacity.used_percent())
    return Requeue(after=_INTERVAL)


def _report(settings: Settings, ctx: Context, name: str, cpu: float, memory: float) -> None:
    if (worker := ctx.home.get(Worker, name, namespace="")) is None:
        return
    host, port = host_and_port(settings.lab_gateway)
    info = WorkerInfo(
        hostname=name,
        externalIPAddress=host,
        external_port=port,
        cpu_used_percent=f"{cpu:.1f}",
        memory_used_percent=f"{memory:.1f}",
    )
    ctx.home.patch_status(worker, WorkerStatus(worker_info=info))
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    beat = {"holderIdentity": name, "leaseDurationSeconds": _LIFETIME, "renewTime": now}
    lease = manifest(
        "coordination.k8s.io/v1", "Lease", name, settings.problems_heartbeat_namespace, spec=beat
    )
    ctx.home.apply(lease, force=True)
