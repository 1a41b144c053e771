"""Watchers hold leases on clusters, list and watch them, fill the caches and wake keys."""

from .watcher import run

__all__ = ["run"]
