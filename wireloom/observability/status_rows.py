"""The processes and caches of an installation, as the rows of `wireloom status`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from ..store import Store
from ..store.membership.heartbeats import Heartbeat
from ..store.membership.webhook_replicas import WebhookReplica
from .cluster_rows import ClusterRow


def workers_by_controller(alive: Sequence[Heartbeat]) -> Counter[str]:
    return Counter(name for one in alive if one.role == "worker" for name in one.controllers)


def process_row(process: Heartbeat, clusters: list[ClusterRow]) -> dict[str, Any]:
    return {
        "type": "process",
        "role": process.role,
        "id": process.id,
        "host": process.host,
        "pid": process.pid,
        "slots": process.slots or None,
        "controllers": sorted(process.controllers),
        "clusters": sum(one.watcher == process.id for one in clusters) if process.role == "watcher" else None,
    }


def replica_row(replica: WebhookReplica) -> dict[str, Any]:
    about = {"type": "process", "role": "webhook", "id": replica.id, "host": replica.host, "pid": replica.pid}
    return about | {"slots": None, "controllers": [], "clusters": len(replica.registered) or None}


def registration_problems(replicas: Sequence[WebhookReplica]) -> Mapping[str, str]:
    """By cluster. Only the oldest replica registers."""
    return replicas[0].problems if replicas else {}


def cache_rows(store: Store, cluster: ClusterRow) -> list[dict[str, Any]]:
    """A cluster that has no cache yet still gets a row, which says why."""
    blank = {"type": "cache", "cluster": cluster.name, "kind": None, "cache": None}
    rows = [
        blank
        | {
            "kind": state.kind,
            "cache": state.cache,
            "status": state.status,
            "objects": state.objects if state.status == "synced" else None,
            "seconds_since_contact": state.silent_for and round(state.silent_for, 1),
            "restarts": state.restarts,
            "error": state.error if cluster.caches_are_followed else cluster.error,
        }
        for state in store.caches.states(cluster.name)
    ]
    unknown = {"status": "syncing", "objects": None, "seconds_since_contact": None, "restarts": 0}
    return rows or [blank | unknown | {"error": cluster.error}]
