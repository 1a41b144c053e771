"""Workers are a Celery app with a queue and a task name for each controller."""

from .worker import run

__all__ = ["run"]
