"""The worker role: a Celery app with a queue and a task for each controller.

A task's id is a ticket for a batch of keys. The main process passes it to a process of its `pool`, whose
`executor` claims it, runs the `batch` on a few threads, and settles each key in Redis. The main process runs
none of an operator's code, so it can always send the heartbeat and renew the `leases`. Each executor has a
`subreaper`, which ends it and its subprocesses before a lease can lapse.
"""

from .worker import run

__all__ = ["run"]
