"""Removing all that is stored of a cluster, in steps that are short and safe to repeat."""

from typing import get_args

from .caches import Caches
from .connection import Connection
from .jobs import Job, Lane
from .leases import Lease

_STEP = 500


def purge_cluster(connection: Connection, home: Lease, cluster: str) -> None:
    caches, key = Caches(connection), connection.key
    for cache in caches.ids(cluster):
        caches.drop(home, cluster, cache)
    jobs = sorted(_remembered_jobs(connection, cluster))
    for start in range(0, len(jobs), _STEP):
        connection.run("forget", {"jobs": jobs[start : start + _STEP]})
    with connection.commands() as client:
        for controller in map(bytes.decode, client.smembers(key("controllers"))):
            for lane in get_args(Lane):
                client.unlink(key("line", controller, lane, cluster))
                client.zrem(key("turns", controller, lane), cluster)
        client.unlink(key("event-debts", cluster))
        client.srem(key("purging"), cluster)


def _remembered_jobs(connection: Connection, cluster: str) -> set[str]:
    key, scan = connection.key, {"match": f"*:{cluster}/*", "count": 5000}
    with connection.commands() as client:
        found = set(client.sscan_iter(key("suspects"), **scan))
        for name in ("memos", "troubles", "last-runs", "woken"):
            found.update(job for job, _ in client.hscan_iter(key(name), **scan))
        for name in ("timers", "orphans", "reads"):
            found.update(member.partition(b"\0")[0] for member, _ in client.zscan_iter(key(name), **scan))
    return {job.decode() for job in found if Job.parse(job).key.cluster == cluster}
