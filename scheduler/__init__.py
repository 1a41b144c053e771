"""The scheduler role: turn due keys into Celery tasks, fairly."""
