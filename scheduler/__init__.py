"""The scheduler role: it turns due keys into Celery tasks, fairly.

Each pass takes a snapshot of the work queue, and `planning` decides from that alone which batches fill the
workers' free `capacity`. Redis refuses a plan from an outdated snapshot, so any number of schedulers can be
active. While no key waits, it leaves an offer on which a change is dispatched without it.
"""

from .loop import run

__all__ = ["run"]
