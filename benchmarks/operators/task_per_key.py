"""The plain way to resync on Celery, with Wireloom's pool and events: a task for each key.

It does less than Wireloom: it holds no lease, tracks no read and sets no timer.
"""

import os
import sys
from typing import Any

import orjson
import redis
from celery import Celery

URL = os.environ["REDIS_URL"]
app = Celery("baseline", broker=URL)
app.conf.update(task_ignore_result=True, worker_send_task_events=True)
client: Any = redis.Redis.from_url(URL)


def reconcile(name: str) -> None:
    data = orjson.loads(client.hget("objects", name))["data"]
    if data["copy"] == data["size"]:
        client.sadd("settled", name)


task = app.task(reconcile, name="reconcile")

if sys.argv[1] == "work":
    app.worker_main(["worker", "--concurrency=4", "--without-gossip", "--without-mingle"])
else:
    while True:
        order = client.blpop("orders", timeout=1)
        for key in orjson.loads(order[1]) if order else ():
            task.delay(key)
