"""Schedulers turn due keys into Celery tasks, fairly. Any number can be active."""

from .loop import run

__all__ = ["run"]
