"""Celery on Redis. A task only names a ticket, so a lost or repeated message loses or repeats no work."""
