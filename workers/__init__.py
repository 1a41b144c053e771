"""The worker role: the Celery app that runs reconcile tasks."""
