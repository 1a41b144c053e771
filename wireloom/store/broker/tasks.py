"""The Celery task of a batch: its name, its queue and its message.

The message is written here, since Lua sends it too, and `send_task` takes four times the CPU.
"""

from collections.abc import Sequence

import orjson
from redis import RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from ...model.text import printable
from ..errors import StoreUnavailable
from ..redis.connection import Connection
from ..redis.preflight import explain
from ..work_items import WorkItem
from ..workqueue.allowances import Allowance


def task_name(controller: str) -> str:
    return f"reconcile.{controller}"


def controller_of(task: str) -> str:
    return task.removeprefix(task_name(""))


def queue_name(controller: str, revision: str = "", *, reserve: bool = False) -> str:
    """A worker that is full stops reading a controller's queue, but not that of its reserve."""
    return ":".join(filter(None, [controller, revision, "reserve" * reserve]))


def task_message(ticket: str, controller: str, queue: str, keys: Sequence[str]) -> str:
    """Version 2 of Celery's task protocol, in kombu's envelope."""
    shown = {"argsrepr": printable(" ".join(keys)), "kwargsrepr": "{}"}  # Flower searches these.
    envelope = {
        "body": orjson.dumps([keys, {}, {}]).decode(),
        "content-type": "application/json",
        "content-encoding": "utf-8",
        "headers": {
            "lang": "py",
            "task": task_name(controller),
            "id": ticket,
            "ignore_result": True,
            **shown,
        },
        "properties": {"delivery_tag": ticket, "delivery_info": {"exchange": "", "routing_key": queue}},
    }
    return orjson.dumps(envelope).decode()


class Dispatcher:
    """Sends a Celery task for each batch, with the batch's ticket as its id."""

    def __init__(self, connection: Connection) -> None:
        self._broker, self._prefix = connection.broker, connection.keys.celery
        # The keys of an unclaimed ticket are dispatched again, so nothing is sent twice.
        self._client = connection.broker.client(retry=Retry(NoBackoff(), 0))

    def send(self, ticket: str, work_items: Sequence[WorkItem]) -> None:
        controller, allowance = work_items[0].controller, Allowance.of(ticket)
        queue = queue_name(controller, allowance.revision, reserve=allowance.reserve)
        message = task_message(ticket, controller, queue, [str(item.key) for item in work_items])
        try:
            self._client.lpush(self._prefix + queue, message)
        except RedisError as error:
            raise StoreUnavailable(f"cannot send a task: {explain(error, self._broker)}") from None
