"""The watcher role: hold leases on clusters, list and watch, fill the caches, enqueue keys."""
