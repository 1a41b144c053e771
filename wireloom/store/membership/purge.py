"""Removing all that is stored of a cluster or a controller, in steps that are short and safe to repeat."""

from collections.abc import Iterable, Iterator
from typing import get_args

from ..cache.caches import Caches
from ..cache.cluster_locks import ClusterLock
from ..deletions.latches import Latches
from ..redis.connection import Connection
from ..work_items import Lane, WorkItem


def purge_cluster(connection: Connection, home: ClusterLock, cluster: str) -> None:
    caches, keys = Caches(connection), connection.keys
    for cache in caches.ids(cluster):
        caches.drop(home, cluster, cache)
    remembered = _remembered(connection, f"*:{cluster}/*")
    _forget(connection, (item for item in remembered if item.key.cluster == cluster))
    with connection.commands() as client, client.pipeline(transaction=False) as batch:
        for controller in connection.smembers(keys.controllers):
            for lane in get_args(Lane):
                batch.unlink(keys.sub_queue(controller, lane, cluster))
                batch.zrem(keys.turns(controller, lane), cluster)
        batch.unlink(keys.event_buckets(cluster), keys.request_buckets(cluster), keys.cooldowns(cluster))
        batch.hdel(keys.behind, cluster).execute()
        client.srem(keys.purging, cluster)


def purge_controller(connection: Connection, controller: str) -> None:
    """If the controller ever returns, it looks like a new revision, and so every key runs."""
    keys = connection.keys
    connection.run("membership/forget_revision", {"controller": controller})
    _forget(connection, (item for item in _remembered(connection, "*") if item.controller == controller))
    Latches(connection).trust_list(controller)
    with connection.commands() as client:
        for cluster in map(bytes.decode, client.hkeys(keys.clusters)):
            client.unlink(*(keys.sub_queue(controller, lane, cluster) for lane in get_args(Lane)))
            fields = client.hkeys(keys.counts(cluster))
            if counts := [field for field in fields if field.decode().startswith(f"{controller}|")]:
                client.hdel(keys.counts(cluster), *counts)
        client.unlink(*(keys.turns(controller, lane) for lane in get_args(Lane)))
        client.srem(keys.controllers, controller)


def _forget(connection: Connection, work_items: Iterable[WorkItem]) -> None:
    connection.run_all("membership/forget", {}, [[str(item)] for item in work_items])


def _remembered(connection: Connection, pattern: str) -> Iterator[WorkItem]:
    """The work items that match a glob, and of which anything is stored."""
    keys, scan = connection.keys, {"match": pattern, "count": 5000}
    with connection.commands() as client:
        found = set(client.sscan_iter(keys.suspects, **scan))
        for key in keys.memos, keys.last_failures, keys.last_runs, keys.woken, keys.placements, keys.braked:
            found.update(item for item, _ in client.hscan_iter(key, **scan))
        for key in keys.timers, keys.orphans, keys.reads:
            found.update(member.partition(b"\0")[0] for member, _ in client.zscan_iter(key, **scan))
    return map(WorkItem.parse, found)
