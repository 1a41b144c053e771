"""The watcher role: it lists and watches clusters, fills the caches, and wakes keys.

Watchers share out the clusters among themselves, with a lock in Redis for each. For every cache of its
clusters, a watcher runs one `Reflector` on its event loop.
"""

from .watcher import run

__all__ = ["run"]
