"""Flower, extended through its own classes to show keys, queues and clusters as well as Celery's tasks.

`server.py` puts it together. The `*_views` modules are the handlers, which pass the result of a query to one
of the `templates/`. Queries read Redis on a thread. What Flower has heard from the workers is in memory, in
`task_history.py` and `trends.py`, and only the event loop's thread may touch that.
"""
