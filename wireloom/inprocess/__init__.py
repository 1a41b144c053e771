"""All roles in one process, where the caller decides when keys run.

The `Engine` has the real watcher, work queue and runs, with no scheduler and no Celery. The pytest plugin
steps through it, and `wireloom plan` runs each key once with clients that only make dry runs.
"""
