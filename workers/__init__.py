"""The worker role: a Celery app with a queue and a task for each controller.

A task's id is a ticket for a batch of keys. The worker claims it, runs the keys on a few threads, and settles
each in Redis. Its heartbeat tells the schedulers how many slots it has.
"""

from .worker import run

__all__ = ["run"]
